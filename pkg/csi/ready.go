package csi

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"k8s.io/klog/v2"

	"github.com/listener-csi/listener-csi/internal/reconnect"
)

// whyNotReady returns nil if the plugin would learn of a new pod's address, and otherwise the cause and its fix. A plugin that
// is not ready goes on serving kubelet, because running pods keep their files, and ending pods must be able to go.
func (vs *volumes) whyNotReady() error {
	err := vs.watchErr()
	if err == nil && vs.informer.HasSynced() {
		return nil
	}
	fix := "check that the pods of DaemonSet listener-csi-node can reach the API server, and that no NetworkPolicy or firewall is in their way"
	if err == nil {
		err, fix = errors.New("the first list is not complete"), "if this lasts, see the plugin's log"
	} else if refused, ok := errors.AsType[*reconnect.RefusedError](err); ok {
		switch refused.Code {
		case http.StatusForbidden:
			fix = "install listener-csi again, which restores the ClusterRole and ClusterRoleBinding listener-csi-node"
		case http.StatusUnauthorized:
			fix = "check that the ServiceAccount listener-csi-node exists, and delete the plugin's pod, so that it gets a new token"
		case http.StatusNotFound:
			fix = "install listener-csi again, which restores its CRDs"
		default:
			fix = "if this lasts, check the API server's health"
		}
	}
	return fmt.Errorf("the node plugin on node %s cannot watch PodListeners: %w; %s", vs.nodeName, err, fix)
}

// readiness answers kubelet's readiness probe. While that fails, a rollout of the DaemonSet goes on to no further node.
func readiness(whyNotReady func() error) http.HandlerFunc {
	var last atomic.Value
	last.Store("")
	return func(w http.ResponseWriter, _ *http.Request) {
		err := whyNotReady()
		if err == nil {
			if last.Swap("") != "" {
				klog.InfoS("Ready")
			}
			return
		}
		// kubelet's Event shows only the status code, so the reason must be in the log.
		if last.Swap(err.Error()) != err.Error() {
			klog.ErrorS(err, "Not ready")
		}
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

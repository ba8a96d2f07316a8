package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const checkKubeletDir = "check that the Helm value kubeletDir is kubelet's --root-dir"

// controllerLink judges the controller by both its Deployment and its Lease. Neither is enough alone: a Lease still
// looks held after its leader has been killed, and a ready replica may be unable to become the leader.
func (in *components) controllerLink() *link {
	l := &link{Kind: kindController, Name: controllerName}
	deployment, holder := in.deployment.object, leader(in.lease.object, in.now)
	namespace := namespaceOf(deployment)
	logs := fmt.Sprintf("`kubectl logs -n %s deployment/%s`", namespace, controllerName)
	switch {
	case deployment != nil && ptr.Deref(deployment.Spec.Replicas, 1) == 0:
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: Deployment %s/%s is scaled to zero", namespace, controllerName),
			fmt.Sprintf("run `kubectl scale -n %s deployment/%s --replicas=2`", namespace, controllerName))
	case deployment != nil && deployment.Status.ReadyReplicas == 0:
		message := fmt.Sprintf("no controller is running: Deployment %s/%s has no ready pod", namespace, controllerName)
		if pods := in.controllers.orEmpty().Items; len(pods) > 0 {
			message += fmt.Sprintf(" (%s: %s)", pods[0].Name, podTrouble(&pods[0]))
		}
		return l.broken(reasonControllerNotRunning, message, fmt.Sprintf("see `kubectl describe -n %s deployment/%s` and %s", namespace, controllerName, logs))
	case holder != "":
		return l.ok("led by %s", holder)
	case in.deployment.missing():
		return l.broken(reasonControllerNotRunning, fmt.Sprintf("no controller is running: the cluster has no Deployment %s", controllerName), "install listener-csi again")
	case in.lease.object != nil:
		return l.broken(reasonNoLeader, fmt.Sprintf("no controller holds Lease %s/%s", namespace, controllerName), "a replica takes over within seconds; if none does, see "+logs)
	case deployment == nil:
		return l.unknown(in.deployment.err)
	}
	return l.ok("%d ready", deployment.Status.ReadyReplicas)
}

// shortestLease is how long a renewal counts at least. On a slow API server, it is seconds old before we have read it.
const shortestLease = 15 * time.Second

// leader returns the pod that holds a Lease, or "" if it has run out or been given up.
func leader(lease *coordinationv1.Lease, now time.Time) string {
	if lease == nil || lease.Spec.RenewTime == nil ||
		now.Sub(lease.Spec.RenewTime.Time) > max(shortestLease, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second) {
		return ""
	}
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return pod
}

// driverLink judges the node plugin on a node. It checks the plugin's pod before the CSINode, because the
// CSINode still lists the driver after the plugin has been killed.
func (in *components) driverLink(on nodeFacts) *link {
	l := &link{Kind: kindDriver, Name: on.name}
	switch {
	case on.node.missing():
		return l.broken(reasonNodeNotReady, fmt.Sprintf("Node %q does not exist", on.name), "bring it back, or delete the pod so that it is placed anew")
	case on.node.object != nil && !nodeReady(on.node.object):
		return l.broken(reasonNodeNotReady, fmt.Sprintf("Node %q is not ready", on.name), fmt.Sprintf("see `kubectl describe node %s`", on.name))
	case in.csiDriver.missing():
		return l.broken(reasonDriverNotRegistered, fmt.Sprintf("CSIDriver %q does not exist", v1alpha1.DriverName), "install listener-csi again, which brings it back")
	case in.daemonSet.missing():
		return l.broken(reasonDriverNotRunning, "the cluster has no DaemonSet "+pluginName, "install listener-csi again")
	}
	var plugin *corev1.Pod
	if on.plugins.object != nil {
		pods, namespace := on.plugins.object.Items, in.daemonSet.object.Namespace
		if len(pods) == 0 {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("DaemonSet %s/%s has no pod on node %s", namespace, pluginName, on.name),
				fmt.Sprintf("make its nodeSelector, affinity and tolerations admit that node; see `kubectl describe -n %s daemonset/%s`", namespace, pluginName))
		}
		plugin = &pods[0]
		if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return podstate.Ready(&p) }); i >= 0 { // There are two during a rollout.
			plugin = &pods[i]
		}
		if runsUnready(plugin) {
			return l.broken(reasonDriverNotReady, fmt.Sprintf("the node plugin %s runs on node %s and is not ready, so new pods there may wait, and files may be out of date", plugin.Name, on.name),
				fmt.Sprintf("see `kubectl logs -n %s %s`, which says why; the plugin must reach the API server, and be allowed to list and watch PodListeners", namespace, plugin.Name))
		}
		if trouble := podTrouble(plugin); trouble != "" {
			return l.broken(reasonDriverNotRunning, fmt.Sprintf("the node plugin %s is not running on node %s (%s)", plugin.Name, on.name, trouble),
				fmt.Sprintf("see `kubectl describe pod -n %s %s` and its log, and %s", namespace, plugin.Name, checkKubeletDir))
		}
	}
	unregistered := fmt.Sprintf("kubelet on node %s does not know the driver %s", on.name, v1alpha1.DriverName)
	fix := fmt.Sprintf("check that DaemonSet %s has a running pod on that node, and %s", pluginName, strings.TrimPrefix(checkKubeletDir, "check "))
	switch {
	case on.csiNode.err == nil && !registered(on.csiNode.orEmpty()):
		return l.broken(reasonDriverNotRegistered, unregistered, fix)
	case on.csiNode.err != nil && on.missesDriver:
		return l.broken(reasonDriverNotRegistered, unregistered+", by its last Event on the pod", fix)
	case plugin == nil || on.csiNode.err != nil:
		return l.unknown(cmp.Or(on.csiNode.err, in.daemonSet.err, on.plugins.err))
	}
	return l.ok("%s is running and registered", plugin.Name)
}

func registered(node *storagev1.CSINode) bool {
	return slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == v1alpha1.DriverName })
}

// runsUnready reports whether one of our own pods runs, and has not passed its readiness probe.
func runsUnready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil && !c.Ready })
}

// podTrouble says why one of our own pods is not ready. It adds the last line of a container's termination message.
func podTrouble(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "Terminating"
	case podstate.Ready(pod):
		return ""
	}
	for _, c := range pod.Status.ContainerStatuses {
		reason, end := "not ready", cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		if c.State.Waiting != nil {
			reason = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			reason = c.State.Terminated.Reason
		}
		if end != nil && end.Message != "" {
			words := strings.TrimSpace(end.Message)
			reason += ": " + words[strings.LastIndex(words, "\n")+1:]
		}
		if !c.Ready {
			return reason
		}
	}
	return cmp.Or(podstate.Condition(pod, corev1.PodScheduled).Message, "not ready")
}

package exposure

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file holds the code that is shared by the ways in whose clients connect to the node of each pod.

// nodeHost returns the IP or host name that is published for a node.
func (e *Exposure) nodeHost(node *corev1.Node, service *corev1.Service) (string, *explain.Problem) {
	if e.class.AdvertisedHost != "" {
		return e.advertisedHost(node.Name)
	}
	host, err := address.OfNode(node, e.class, service)
	if err != nil {
		return "", explain.Broken(v1alpha1.ReasonInvalidAddress, explain.Node(node.Name), "Node %q has no usable address: %v", node.Name, err).
			WithFix("mend the Node, or set nodeAddress in ListenerClass %q", e.className)
	}
	return host, nil
}

// waitingForPods explains a Listener that has no node to name.
func (e *Exposure) waitingForPods() *explain.Problem {
	return explain.Waiting(v1alpha1.ReasonWaitingForPods, e.theListener(),
		"a %s Listener has the addresses of its pods' nodes, and no running pod mounts it and matches its selector yet", e.way.Kind).
		WithFix("start a pod that does")
}

// placeOnNode gives an entry the one address of its pod's node. The boot ID lets the node plugin hold the pod back after
// a reboot, until the address has been taken from the Node's new status.
func placeOnNode(entry *v1alpha1.PodListener, node *corev1.Node, own v1alpha1.IngressAddress) {
	entry.Scope, entry.BootID = v1alpha1.ScopeNode, node.Status.NodeInfo.BootID
	entry.IngressAddresses = []v1alpha1.IngressAddress{own}
}

func byName[T interface{ GetName() string }](a, b T) int {
	return cmp.Compare(a.GetName(), b.GetName())
}

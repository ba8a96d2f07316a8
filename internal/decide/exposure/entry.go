package exposure

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Entry returns the entry of a pod: the addresses and ports that the pod should find in its volume.
//
// An entry lets the pod start, and lets other operators issue a certificate for its addresses. So there is no entry
// until the Listener's status and Service reflect its spec. If both results are nil, the controller is about to bring
// those up to date.
func (e *Exposure) Entry(service *corev1.Service, at Placement) (*v1alpha1.PodListener, *explain.Problem) {
	if !explain.IsReconciled(e.listener.Status.Conditions, e.listener.Generation) {
		return nil, nil
	}
	status, problem := e.listener.Status, e.blockingProblem()
	if service == nil || at.Node == nil || status.Type != e.shownType(service) {
		return nil, problem
	}
	// A Listener with a problem can still take pods, provided that its existing Service has all that they need.
	if problem != nil && (problem.Reason == v1alpha1.ReasonEndpointConflict || !e.suitsPods(service)) {
		return nil, problem
	}
	entry := &v1alpha1.PodListener{
		Scope: v1alpha1.ScopeCluster, IngressAddresses: status.IngressAddresses,
		ListenerName: e.listener.Name, BindPorts: e.portNumbers(service, bindPort),
	}
	fits, podsProblem := e.way.fitEntry(e, entry, service, at)
	if !fits || len(entry.IngressAddresses) == 0 {
		return nil, cmp.Or(podsProblem, problem)
	}
	return entry, nil
}

// blockingProblem returns the problem in the Listener's status, unless it only waits for a pod.
func (e *Exposure) blockingProblem() *explain.Problem {
	if problem := explain.FromListener(e.listener); problem != nil && problem.Reason != v1alpha1.ReasonWaitingForPods && problem.Reason != v1alpha1.ReasonReleased {
		return problem
	}
	return nil
}

// suitsPods reports whether service has the type and all the ports that a pod of this Listener needs. It may lack some
// if the latest change to the Listener could not be applied.
func (e *Exposure) suitsPods(service *corev1.Service) bool {
	live := e.livePorts(service)
	for _, p := range e.ports {
		port, exists := live[p.Name]
		if !exists || port.Port != p.Port || e.listener.Spec.SamePort && bindPort(port) != e.way.clientPort(e, port) {
			return false
		}
	}
	return service.Spec.Type == e.way.serviceType
}

package exposure

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ReasonNotReconciled is the reason to show if a Listener has no Ready condition, or one that is older than its spec.
// It is never stored in an object.
const ReasonNotReconciled = "NotReconciled"

// CheckController is the fix to suggest whenever something is waiting for the controller.
const CheckController = "if this lasts, check that Deployment listener-controller is running, and read its log"

// Status returns the status that the Listener should have, and the problem that it reports.
// problem is what kept the Service or route from being written, if anything did.
func (e *Exposure) Status(o Observed, problem *explain.Problem, now metav1.Time) (v1alpha1.ListenerStatus, *explain.Problem) {
	if problem != nil && o.Service != nil && o.Service.Spec.Type != e.way.serviceType {
		// The class asks for another type of Service, and the change has failed. The published addresses stay, because
		// they belong to the Service that still exists.
		return StalledStatus(e.listener, problem, now), problem
	}
	status := *e.listener.Status.DeepCopy()
	status.Type, status.ServiceName, status.SharedLoadBalancer = string(e.way.Kind), "", nil
	Withdraw(&status)
	e.way.recordPorts(e, &status, o.Service)
	problem = cmp.Or(problem, e.ignoredOverrides())
	if o.Service != nil {
		addresses, missing := e.addresses(o)
		problem = cmp.Or(problem, missing)
		status.Type, status.ServiceName, status.IngressAddresses = e.shownType(o.Service), o.Service.Name, addresses
		if len(addresses) > 0 {
			status.PortSummary = portlist.Summary(addresses[0].Ports)
		}
	}
	SetProblem(&status, e.listener, problem, now)
	return status, problem
}

// SetProblem makes a status that a Listener is about to get report a problem, or none.
func SetProblem(status *v1alpha1.ListenerStatus, l *v1alpha1.Listener, problem *explain.Problem, now metav1.Time) {
	status.Problem, status.Conditions = problem.ForListener(), slices.Clone(l.Status.Conditions)
	meta.SetStatusCondition(&status.Conditions, explain.Condition(problem, "the addresses are published", l.Generation, now))
}

// ShowService corrects a status by the Service that the Listener really has, which may be nil. A status that stands still
// because of a problem must not keep an address that has gone, since somebody else may get that.
func ShowService(status *v1alpha1.ListenerStatus, service *corev1.Service) {
	switch way := WayNamed(Kind(status.Type)); {
	case service == nil:
		Withdraw(status)
	case way == nil || way.serviceType == service.Spec.Type:
	case service.Spec.Type == corev1.ServiceTypeClusterIP:
		ShowInsideOnly(status)
	default:
		status.Type = string(service.Spec.Type)
	}
}

// ShowInsideOnly makes a status give up any way in for clients outside the cluster.
func ShowInsideOnly(status *v1alpha1.ListenerStatus) {
	if status.Type != "" && status.Type != string(clusterIPWay.Kind) {
		status.Type, status.SharedLoadBalancer = string(clusterIPWay.Kind), nil
		retireNodePorts(status)
		Withdraw(status)
	}
}

// Withdraw takes the addresses out of a status, because they are no longer the Listener's.
func Withdraw(status *v1alpha1.ListenerStatus) {
	status.IngressAddresses, status.PortSummary = []v1alpha1.IngressAddress{}, ""
}

// shownType returns the status.type that a Listener has once its status is that of a Service.
func (e *Exposure) shownType(service *corev1.Service) string {
	if service.Spec.Type != e.way.serviceType {
		return string(service.Spec.Type)
	}
	return string(e.way.Kind)
}

// StalledStatus returns the status for a problem that keeps the controller from changing a Listener's objects. It
// reports the problem, and keeps the published addresses.
func StalledStatus(l *v1alpha1.Listener, problem *explain.Problem, now metav1.Time) v1alpha1.ListenerStatus {
	status := *l.Status.DeepCopy()
	if status.IngressAddresses == nil {
		status.IngressAddresses = []v1alpha1.IngressAddress{}
	}
	SetProblem(&status, l, problem, now)
	return status
}

// Readiness reads from a Listener's status why it is not ready. It returns nil if it is.
func Readiness(l *v1alpha1.Listener) *explain.Problem {
	switch {
	case len(l.Status.Conditions) == 0 && len(l.Status.IngressAddresses) > 0: // Stackable's operator writes no conditions.
		return nil
	case !explain.IsReconciled(l.Status.Conditions, l.Generation):
		return explain.Waiting(ReasonNotReconciled, explain.Listener(l.Name), "the controller has not seen the current spec of Listener %q", l.Name).
			WithFix(CheckController)
	}
	return explain.FromListener(l)
}

// Serves reports whether service sends traffic to pod, or would if it were not closed.
func Serves(service *corev1.Service, pod *corev1.Pod) bool {
	selected := labels.ValidatedSetSelector(openSelector(service)).Matches(labels.Set(pod.Labels))
	if !selected || pod.Status.PodIP == "" || podstate.Finished(pod) {
		return false
	}
	return podstate.Ready(pod) || service.Spec.PublishNotReadyAddresses
}

// WithdrawLostAddresses takes out of a status that stands still the IPs which its load balancer no longer has. A host name
// may come from an earlier class. It does nothing if service is not the load balancer that the status shows.
func (l *Limits) WithdrawLostAddresses(status *v1alpha1.ListenerStatus, service *corev1.Service) {
	way := WayNamed(Kind(status.Type))
	shown := way == &loadBalancerWay && l.e.way == way || way == &sharedLoadBalancerWay && sharedport.IsBalancer(service)
	if !shown || l.e.class.AdvertisedHost != "" {
		return
	}
	status.IngressAddresses = slices.DeleteFunc(status.IngressAddresses, func(a v1alpha1.IngressAddress) bool {
		return a.AddressType == v1alpha1.AddressTypeIP &&
			!slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool { return a.Address == i.IP })
	})
}

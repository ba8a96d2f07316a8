package exposure

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A closed Listener keeps its Service, its load balancer and its numbers, but leads to no pod. Its Service selects one more
// label, which no pod has: the controller removes it from any pod that does. To drop the selector would not do, because
// Kubernetes then leaves the endpoints as they are.
// A route leads through that Service, and the slices of a shared load balancer follow its selector.
const (
	ClosedLabel = v1alpha1.MountLabelPrefix + "closed"
	closedValue = "Closed"
)

// IsClosed reports whether a Listener's Service is closed.
func IsClosed(service *corev1.Service) bool {
	return service.Spec.Selector[ClosedLabel] == closedValue
}

// SetClosed closes a Listener's Service, or opens it again.
func SetClosed(service *corev1.Service, closed bool) {
	service.Spec.Selector = openSelector(service)
	if closed {
		service.Spec.Selector = labels.Merge(service.Spec.Selector, map[string]string{ClosedLabel: closedValue})
	}
}

// openSelector returns the selector that a Service has when it is not closed.
func openSelector(service *corev1.Service) map[string]string {
	selector := maps.Clone(service.Spec.Selector)
	delete(selector, ClosedLabel)
	return selector
}

// Closed explains a closed Listener. why says what would let the wrong clients in. problem is what has kept the controller
// from mending that, and may be nil.
func Closed(status v1alpha1.ListenerStatus, why, problem *explain.Problem) *explain.Problem {
	closed := "the Listener is closed, so it keeps its address and leads to no pod"
	if WayNamed(Kind(status.Type)) == &hostPortWay {
		closed = "the host ports of its pods stay open until those are deleted, but the Listener is closed"
	}
	if !problem.IsBroken() || problem.Cause == why.Cause {
		return why.In("%s", closed)
	}
	return problem.In("%s, because %s", closed, why.Cause)
}

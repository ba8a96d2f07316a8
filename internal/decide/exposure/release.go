package exposure

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A released Listener has given up its Service, its route and its numbers, because no pod has mounted it for long. The Listener
// itself stays, since somebody may have added restrictions to it.

// IsReleased reports whether a Listener's status says that it is released.
func IsReleased(l *v1alpha1.Listener) bool {
	return explain.ReadyReason(l.Status.Conditions) == v1alpha1.ReasonReleased
}

// UnmountedSince returns since when no pod has mounted a Listener, if that is so. The time comes from its Mounted condition, so a
// new leader does not start to count again.
func UnmountedSince(l *v1alpha1.Listener) (since time.Time, unmounted bool) {
	mounted := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted)
	if mounted == nil || mounted.Status != metav1.ConditionFalse {
		return time.Time{}, false
	}
	return mounted.LastTransitionTime.Time, true
}

// Release explains why a Listener that no pod mounts is released. Otherwise it returns how soon that will be so, or zero for
// never. class may be nil.
func Release(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, now time.Time) (*explain.Problem, time.Duration) {
	since, unmounted := UnmountedSince(l)
	switch {
	case IsReleased(l): // Only a pod brings a load balancer back, and no edit of the class.
		return explain.FromListener(l), 0
	case class == nil || class.Spec.ReleaseUnmountedAfter == nil || !ownership.IsVolumesOwn(l) || !unmounted:
		return nil, 0
	}
	after := class.Spec.ReleaseUnmountedAfter.Duration
	if left := since.Add(after).Sub(now); left > 0 {
		return nil, left
	}
	return explain.Waiting(v1alpha1.ReasonReleased, explain.Listener(l.Name),
		"it has given up its Service, because no pod had mounted it for %s, which is the releaseUnmountedAfter of ListenerClass %q", after, class.Name).
		WithFix("a pod that mounts it gets a new address"), 0
}

// ShowReleased makes a status give up all that a released Listener no longer has.
func ShowReleased(status *v1alpha1.ListenerStatus) {
	status.ServiceName, status.SharedLoadBalancer = "", nil
	retireNodePorts(status)
	Withdraw(status)
}

package listener

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file reports or releases the Listeners and Services that nothing uses. Each may hold a load balancer that is billed.

// unmountedAfter is how long a Listener must be without a pod before its Mounted condition turns False. The delay keeps
// a mere restart of its only pod from changing the status, which other operators watch.
const unmountedAfter = 5 * time.Second

// setMounted sets the Mounted condition. People use it to find load balancers that they pay for and no pod uses.
func (r *reconciler) setMounted(result *loop.Result, l *v1alpha1.Listener, status *v1alpha1.ListenerStatus) {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionMounted, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonMounted, Message: "a pod mounts it", ObservedGeneration: l.Generation,
	}
	switch {
	case r.store.IsMounted(l):
		r.timers.Reset(l.UID, "unmounted")
	case exposure.IsReleased(l):
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1alpha1.ReasonNoPod, "no pod mounts it"
	case !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionMounted) || r.timers.Lasted(result, l.UID, "unmounted", unmountedAfter):
		condition.Status, condition.Reason = metav1.ConditionFalse, v1alpha1.ReasonNoPod
		condition.Message = "no pod mounts it, and it keeps its Service; if none will, delete it"
		if claim := r.store.Claims.Get(l.Namespace, l.Name); claim != nil && ownership.IsVolumesOwn(l) {
			condition.Message = fmt.Sprintf("no pod mounts it, and it keeps its Service; if none will, delete claim %q, which holds no data", claim.Name)
		}
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// release gives up the Service, route and numbers of a Listener whose class says so.
func (r *reconciler) release(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, o *outcome) error {
	problem, soon := exposure.Release(l, r.store.Classes.Get("", l.Status.ClassName), time.Now())
	result.ComeBackIn(soon)
	if problem == nil || r.store.IsMounted(l) {
		return nil
	}
	exposure.ShowReleased(&o.status)
	o.problem, o.unfinished, o.released = problem, false, true
	// The status goes first. A pod that has come meanwhile and been told the old address is then seen by the next reconcile.
	if !exposure.IsReleased(l) {
		r.events.Eventf(l, corev1.EventTypeNormal, problem.Reason, "%s", problem.Message())
		return nil
	}
	service, err := r.lookup.ServiceOf(ctx, l)
	for _, object := range append(store.Objects(service), slices.Collect(maps.Values(r.routesOf(l)))...) {
		err = cmp.Or(err, r.write.Remove(ctx, result, object, fmt.Sprintf("no pod has mounted %s for its releaseUnmountedAfter", exposure.ListenerAndClass(l))))
	}
	return err
}

// warnOfStrayService reports a Service that has come back from a backup, or was orphaned, and has no Listener.
// It is never deleted: somebody may be keeping it for its address.
func (r *reconciler) warnOfStrayService(result *loop.Result, key loop.Key) {
	service := r.store.Services.Get(key.Namespace, key.Name)
	if service != nil && r.lookup.IsUnclaimed(service) && r.timers.Lasted(result, service.UID, "stray", write.BriefWait) {
		r.events.Warn(result, service, explain.Broken(write.ReasonUnclaimed, explain.Service(service.Name),
			"it was made for Listener %q, which does not exist, so it leads to no pod", service.Labels["app.kubernetes.io/instance"]).
			WithFix("bring back the Listener or its pod, which will adopt it, or delete it"))
	}
}

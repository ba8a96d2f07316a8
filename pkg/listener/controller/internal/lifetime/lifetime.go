// Package lifetime deletes the objects that have outlived their pod or volume, and logs what others delete.
package lifetime

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// unseenCheck is how often we ask about a pod or claim that exists, and that the cache lacks. If it is deleted before the
// watch is back, no event will ever tell of it.
const unseenCheck = 5 * time.Second

type reconciler struct {
	store  *store.Store
	write  *write.Writer
	events *write.Events
	lookup *lookup.Lookup
	timers loop.Timers
}

// Add adds the loop of Listeners that were made for a volume, and that of PodListeners without an owner.
func Add(runner *loop.Runner, s *store.Store, w *write.Writer, events *write.Events, answers *lookup.Lookup) error {
	r := &reconciler{store: s, write: w, events: events, lookup: answers, timers: runner.NewTimers()}
	if err := logOthersDeletions(s, w, answers, runner.Leader); err != nil {
		return err
	}
	return runner.Add(
		loop.Spec{Name: "lifetime", Reconcile: r.reconcile, Concerned: answers.ListenerAndPods, Triggers: r.triggers()},
		loop.Spec{Name: "stale", Reconcile: r.removeStale, Concerned: s.PodListeners.Find, Triggers: []loop.Trigger{loop.OnEach(s.PodListeners, hasNoOwner)}},
	)
}

// reconcile deletes a Listener once its volume no longer needs it. The garbage collector then takes its Service and route.
func (r *reconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	l, err := r.store.Listeners.Fetch(ctx, key.Namespace, key.Name)
	if l == nil || l.DeletionTimestamp != nil || !ownership.IsVolumesOwn(l) {
		return err
	}
	switch r.lookup.UseOf(l) {
	case lookup.UseOngoing:
		return nil
	case lookup.UseOver:
		return r.write.Remove(ctx, result, l, r.howPodEnded(l))
	case lookup.UseLeft:
		return r.write.Remove(ctx, result, l, "the volume that it was made for now joins another Listener by name, or only reads a group")
	}
	if ownership.IsStrayListener(l) {
		return r.expireStray(ctx, result, l)
	}
	exists := func(owner metav1.OwnerReference) bool { return r.lookup.OwnerExists(l.Namespace, owner) }
	if !slices.ContainsFunc(l.OwnerReferences, ownership.IsAnchor) || slices.ContainsFunc(l.OwnerReferences, exists) {
		return nil // The Listener still has an owner, or the garbage collector will delete it.
	}
	if found, err := r.lookup.VolumeExists(ctx, l); found || err != nil {
		result.ComeBackIn(unseenCheck)
		return err
	}
	return r.write.Remove(ctx, result, l, fmt.Sprintf("the volume of pod %q that it was made for is gone", l.Annotations[v1alpha1.AnnotationPod]))
}

// howPodEnded says for the log what has become of the pod that a Listener was made for. kubelet reports a pod as
// finished also when it stops the pod because of its deletion.
func (r *reconciler) howPodEnded(l *v1alpha1.Listener) string {
	name := l.Annotations[v1alpha1.AnnotationPod]
	if pod := r.store.Pods.Get(l.Namespace, name); pod == nil || pod.DeletionTimestamp != nil {
		return fmt.Sprintf("pod %q, which it was made for, was deleted", name)
	}
	return fmt.Sprintf("pod %q, which it was made for, has finished", name)
}

// expireStray deletes a Listener from a backup if nothing has come back for it.
func (r *reconciler) expireStray(ctx context.Context, result *loop.Result, l *v1alpha1.Listener) error {
	if r.store.IsMounted(l) || len(r.store.ClaimsOfListener(l)) > 0 {
		r.timers.Reset(l.UID, "stray")
		return nil
	}
	if r.timers.Lasted(result, l.UID, "stray", lookup.StrayPatience) {
		return r.write.Remove(ctx, result, l, "it had lost its owner, and no pod or claim came back for it within an hour")
	}
	if r.timers.Lasted(result, l.UID, "stray", write.BriefWait) {
		r.events.Warn(result, l, explain.Broken(write.ReasonUnclaimed, explain.Listener(l.Name),
			"it was made for a volume of pod %.253q, has lost its owner, and will be deleted with its Service unless that pod or its claim is back within an hour",
			l.Annotations[v1alpha1.AnnotationPod]).WithFix("to keep it, remove its annotation %s", v1alpha1.AnnotationMadeFor))
	}
	return nil
}

package listener

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// prepareMove gives a Listener its open ports on a shared load balancer, if it still has another way in. The caller
// gives up that way only if there is no problem here, so a change of class that fails leaves it working.
func (r *reconciler) prepareMove(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure) (*explain.Problem, error) {
	if !e.MovesToSharedBalancer() {
		return nil, nil
	}
	if problem, err := r.pools.AssignPorts(ctx, result, l, e, r.lookup.EntriesOf(l), &explain.Warnings{}); problem != nil || err != nil {
		return problem, err
	}
	return r.pools.SyncBalancer(ctx, result, l, e, &exposure.Observed{}, &explain.Warnings{})
}

// syncPortsAndService is syncService, with the Listener's numbers on a shared load balancer brought up to date. The
// Service changes only once the Listener has all its numbers.
func (r *reconciler) syncPortsAndService(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, warnings *explain.Warnings) (*corev1.Service, *explain.Problem, error) {
	if e.Way().Shared {
		if problem, err := r.pools.AssignPorts(ctx, result, l, e, r.lookup.EntriesOf(l), warnings); problem != nil || err != nil {
			service, readErr := r.lookup.ServiceOf(ctx, l)
			return service, problem, cmp.Or(err, readErr)
		}
	}
	return r.syncService(ctx, result, l, e, warnings)
}

// notePortsForBackups repeats a Listener's numbers in an annotation. Without it, a Listener that is restored without
// its pool's ledger would take the number of another.
func (r *reconciler) notePortsForBackups(ctx context.Context, result *loop.Result, l *v1alpha1.Listener) error {
	note, noted := l.Annotations[v1alpha1.AnnotationSharedPorts]
	shared, way := l.Status.SharedLoadBalancer, exposure.WayNamed(exposure.Kind(l.Status.Type))
	switch {
	case shared != nil && note != sharedport.Note(shared):
		return r.write.Patch(ctx, result, l, "a backup should keep its numbers on the shared load balancer", func() {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, v1alpha1.AnnotationSharedPorts, sharedport.Note(shared))
		})
	case noted && shared == nil && (way != nil && !way.Shared || exposure.IsReleased(l)):
		return r.write.Patch(ctx, result, l, "it has left the shared load balancer", func() { delete(l.Annotations, v1alpha1.AnnotationSharedPorts) })
	}
	return nil
}

// listenersWithoutPorts returns the Listeners that wait for a number in the pool of a ledger.
func (r *reconciler) listenersWithoutPorts(ledger *corev1.ConfigMap) []loop.Key {
	return loop.Keys(slices.DeleteFunc(r.store.Listeners.By(store.ByPool, store.PoolKey(ledger.Namespace, sharedport.PoolOfLedger(ledger))), func(l *v1alpha1.Listener) bool {
		return explain.ReadyReason(l.Status.Conditions) != v1alpha1.ReasonSharedPortUnavailable
	})...)
}

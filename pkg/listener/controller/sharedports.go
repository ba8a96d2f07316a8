package controller

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file gives a Listener its numbers on a shared load balancer.

// prepareMove gives a Listener its open ports on a shared load balancer, if it still has another way in. The caller
// gives up that way only if there is no problem here, so a change of class that fails leaves it working.
func (r *listenerReconciler) prepareMove(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure) (*explain.Problem, error) {
	if !e.MovesToSharedBalancer() {
		return nil, nil
	}
	if problem, err := r.assignPorts(ctx, l, e, &warningList{}); problem != nil || err != nil {
		return problem, err
	}
	return r.syncBalancer(ctx, l, e, &exposure.Observed{}, &warningList{})
}

// syncPortsAndService is syncService, with the Listener's numbers on a shared load balancer brought up to date. The
// Service changes only once the Listener has all its numbers.
func (r *listenerReconciler) syncPortsAndService(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, warnings *warningList) (*corev1.Service, *explain.Problem, error) {
	if e.Way().Shared {
		if problem, err := r.assignPorts(ctx, l, e, warnings); problem != nil || err != nil {
			service, readErr := r.serviceOf(ctx, l)
			return service, problem, cmp.Or(err, readErr)
		}
	}
	return r.syncService(ctx, l, e, warnings)
}

// assignPorts makes sure that the pool's ledger records each number of a Listener, and tells e which those are.
func (r *listenerReconciler) assignPorts(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, warnings *warningList) (*explain.Problem, error) {
	pool := e.Pool()
	key := poolKey(l.Namespace, pool.Name)
	defer r.lockPool(key)()
	ledger, err := r.loadPool(ctx, l.Namespace, pool)
	if err != nil {
		return nil, err
	}
	pool.Hint(r.store.listeners.by(byPool, key), l, r.entriesOf(l))
	wanted, shortage := e.Assign(pool)
	pool.Hold(l.Name, wanted, metav1.Now())
	var numbers []string
	for _, a := range wanted {
		numbers = append(numbers, fmt.Sprintf("%s=%d on %s", a.Name, a.Number, a.Balancer))
	}
	err = r.savePool(ctx, pool, ledger, fmt.Sprintf("%s has the numbers: %s", listenerAndClass(l), explain.List(numbers)))
	refusal, passing := asProblem(err)
	if refusal != nil && apierrors.IsAlreadyExists(err) { // The cache would show the ConfigMap by now if it were ours.
		refusal = exposure.LedgerTaken(pool)
	}
	if err == nil {
		e.UseAssignments(wanted)
		return shortage, nil
	}
	// A number that is published needs no ledger to stay the Listener's.
	published := pool.Published(wanted)
	e.UseAssignments(published)
	if len(published) == len(wanted) {
		warnings.add(refusal)
		refusal = nil
	}
	return cmp.Or(shortage, refusal), passing
}

// notePortsForBackups repeats a Listener's numbers in an annotation. Without it, a Listener that is restored without
// its pool's ledger would take the number of another.
func (r *listenerReconciler) notePortsForBackups(ctx context.Context, l *v1alpha1.Listener) error {
	note, noted := l.Annotations[v1alpha1.AnnotationSharedPorts]
	shared, way := l.Status.SharedLoadBalancer, exposure.WayNamed(exposure.Kind(l.Status.Type))
	switch {
	case shared != nil && note != sharedport.Note(shared):
		return r.patch(ctx, explain.KindListener, l, "a backup should keep its numbers on the shared load balancer", func() {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, v1alpha1.AnnotationSharedPorts, sharedport.Note(shared))
		})
	case noted && shared == nil && way != nil && !way.Shared:
		return r.patch(ctx, explain.KindListener, l, "it has left the shared load balancer", func() { delete(l.Annotations, v1alpha1.AnnotationSharedPorts) })
	}
	return nil
}

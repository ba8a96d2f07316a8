package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file makes and changes the Services of shared load balancers.
//
// Such a Service has no owner. With its Listeners as owners, it would be written for each pod, and would go the moment
// that its only pod restarts. With the class or the CSIDriver, it would go under running pods when that is replaced.

// syncBalancer writes the shared load balancer on which a Listener has its numbers, and adds it to observed.
func (r *listenerReconciler) syncBalancer(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed, warnings *warningList) (*explain.Problem, error) {
	name := e.BalancerName()
	if name == "" {
		return nil, nil
	}
	defer r.lockPool(balancerPoolKey(l.Namespace, name))()
	live, err := fetch[corev1.Service](ctx, r, l.Namespace, name)
	if err != nil {
		return nil, err
	}
	if live != nil {
		if live.DeletionTimestamp == nil && r.deletions.has(live.UID) {
			live.DeletionTimestamp = new(metav1.Now()) // The cache has yet to show it.
		}
		if problem := exposure.JudgeBalancer(live); problem != nil {
			return problem, nil
		}
	}
	observed.Balancer = live
	pool := e.Pool()
	if _, err := r.loadPool(ctx, l.Namespace, pool); err != nil {
		return nil, err
	}
	openings := pool.Openings(name)
	problem, err := r.applyBalancer(ctx, l, e, openings, observed, warnings)
	// Each port takes a node port, and a quota on those may have room for the assigned ports but not for spare ones.
	if needed := pool.WithoutNewSpares(name, openings); isOverQuota(err) && len(needed) < len(openings) {
		problem, err = r.applyBalancer(ctx, l, e, needed, observed, warnings)
	}
	if refusal, _ := asProblem(err); isOverQuota(err) && pool.IsOpenFor(l.Name) {
		warnings.add(refusal) // It is another Listener's port that does not fit.
		return nil, nil
	}
	if problem != nil {
		return problem, nil
	}
	return asProblem(err)
}

// applyBalancer gives the Listener's shared load balancer exactly the ports openings, and updates observed.Balancer.
func (r *listenerReconciler) applyBalancer(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, openings []sharedport.Opening, observed *exposure.Observed, warnings *warningList) (*explain.Problem, error) {
	m, problem := e.Balancer(e.BalancerName(), openings, observed.Balancer)
	if problem != nil || len(openings) == 0 {
		return problem, nil
	}
	service := cmp.Or(observed.Balancer.DeepCopy(), &corev1.Service{})
	overridden, err := r.apply(ctx, applyRequest{
		manifest: m, object: service, neededBy: fmt.Sprintf("the shared load balancer of class %q", exposure.ClassName(l)),
		manager: v1alpha1.ServiceFieldManager, onlyToThisVersion: true,
	})
	if err != nil {
		return nil, err
	}
	observed.Balancer = service.DeepCopy()
	warnings.add(overridden.warning())
	return nil, r.closeOtherPorts(ctx, service, openings)
}

// closeOtherPorts removes the ports that we have opened, no longer want, and could not remove with an apply. That
// happens after a restore from backup, because the tool that has restored the Service also manages its ports.
func (r *listenerReconciler) closeOtherPorts(ctx context.Context, balancer *corev1.Service, wanted []sharedport.Opening) error {
	unwanted := slices.DeleteFunc(sharedport.OpeningsOf(balancer), func(o sharedport.Opening) bool { return slices.Contains(wanted, o) })
	if len(unwanted) == 0 {
		return nil
	}
	return r.patch(ctx, explain.KindService, balancer, "it has spare ports that are outside the range, or that it has no room for", func() {
		balancer.Spec.Ports = slices.DeleteFunc(balancer.Spec.Ports, func(p corev1.ServicePort) bool {
			return slices.Contains(unwanted, sharedport.Opening{Number: p.Port, Protocol: p.Protocol})
		})
	})
}

package sharedlb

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
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file makes and changes the Services of shared load balancers.
//
// Such a Service has no owner. With its Listeners as owners, it would be written for each pod, and would go the moment
// that its only pod restarts. With the class or the CSIDriver, it would go under running pods when that is replaced.

// SyncBalancer writes the shared load balancer on which a Listener has its numbers, and adds it to observed.
func (p *Pools) SyncBalancer(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed, warnings *explain.Warnings) (*explain.Problem, error) {
	name := e.BalancerName()
	if name == "" {
		return nil, nil
	}
	defer p.Lock(store.BalancerPoolKey(l.Namespace, name))()
	live, err := p.store.Services.Fetch(ctx, l.Namespace, name)
	if err != nil {
		return nil, err
	}
	if live != nil {
		if live.DeletionTimestamp == nil && p.write.HasDeleted(live.UID) {
			live.DeletionTimestamp = new(metav1.Now()) // The cache has yet to show it.
		}
		if problem := exposure.JudgeBalancer(live); problem != nil {
			return problem, nil
		}
	}
	observed.Balancer = live
	pool := e.Pool()
	if _, err := p.load(ctx, l.Namespace, pool); err != nil {
		return nil, err
	}
	openings := pool.Openings(name)
	problem, err := p.applyBalancer(ctx, result, l, e, openings, observed, warnings)
	// Each port takes a node port, and a quota on those may have room for the assigned ports but not for spare ones.
	if needed := pool.WithoutNewSpares(name, openings); write.IsOverQuota(err) && len(needed) < len(openings) {
		problem, err = p.applyBalancer(ctx, result, l, e, needed, observed, warnings)
	}
	if refusal, _ := write.AsProblem(err); write.IsOverQuota(err) && pool.IsOpenFor(l.Name) {
		warnings.Add(refusal) // It is another Listener's port that does not fit.
		return nil, nil
	}
	if problem != nil {
		return problem, nil
	}
	return write.AsProblem(err)
}

// applyBalancer gives the Listener's shared load balancer exactly the ports openings, and updates observed.Balancer.
func (p *Pools) applyBalancer(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, openings []sharedport.Opening, observed *exposure.Observed, warnings *explain.Warnings) (*explain.Problem, error) {
	m, problem := e.Balancer(e.BalancerName(), openings, observed.Balancer)
	if problem != nil || len(openings) == 0 {
		return problem, nil
	}
	service := cmp.Or(observed.Balancer.DeepCopy(), &corev1.Service{})
	overridden, err := p.write.Apply(ctx, result, write.ApplyRequest{
		Manifest: m, Object: service, NeededBy: fmt.Sprintf("the shared load balancer of class %q", exposure.ClassName(l)),
		Manager: v1alpha1.ServiceFieldManager, OnlyToThisVersion: true,
	})
	if err != nil {
		return nil, err
	}
	observed.Balancer = service.DeepCopy()
	warnings.Add(overridden.Warning())
	return nil, p.closeOtherPorts(ctx, result, service, openings)
}

// closeOtherPorts removes the ports that we have opened, no longer want, and could not remove with an apply. That
// happens after a restore from backup, because the tool that has restored the Service also manages its ports.
func (p *Pools) closeOtherPorts(ctx context.Context, result *loop.Result, balancer *corev1.Service, wanted []sharedport.Opening) error {
	unwanted := slices.DeleteFunc(sharedport.OpeningsOf(balancer), func(o sharedport.Opening) bool { return slices.Contains(wanted, o) })
	if len(unwanted) == 0 {
		return nil
	}
	return p.write.Patch(ctx, result, balancer, "it has spare ports that are outside the range, or that it has no room for", func() {
		balancer.Spec.Ports = slices.DeleteFunc(balancer.Spec.Ports, func(port corev1.ServicePort) bool {
			return slices.Contains(unwanted, sharedport.Opening{Number: port.Port, Protocol: port.Protocol})
		})
	})
}

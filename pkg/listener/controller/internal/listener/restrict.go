package listener

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file makes a class's restrictions hold when a Listener's objects cannot be written as they should be, and when somebody
// has added to them. It looks only at what exists, so it needs nothing else to be right. A manifest never opens a closed
// Service. Only this step does, once it has found everything within the limits.

// restrict brings all that leads to a Listener's pods within its limits. If that fails, it closes the Listener, and if it
// succeeds, it opens a closed one. It corrects the outcome to match.
func (r *reconciler) restrict(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, o *outcome) error {
	service, err := r.store.Services.Fetch(ctx, l.Namespace, v1alpha1.ServiceName(l.Name))
	if err != nil {
		return err
	}
	if service != nil && !ownership.IsChildOf(l, explain.KindService, service) {
		service = nil
	}
	labelErr := r.keepMountLabel(ctx, result, l, service, o)
	r.noteClasses(l, service, o)
	class := r.store.Classes.Get("", o.status.ClassName)
	forbidden := cmp.Or(r.store.CheckNamespace(l.Namespace, cmp.Or(o.status.ClassName, exposure.ClassName(l))), r.store.CheckNamespace(l.Namespace, o.status.FormerClassName))
	switch {
	case service == nil, o.released:
	case forbidden != nil:
		err = r.setClosed(ctx, result, service, forbidden, o)
	case class != nil:
		err = r.enforce(ctx, result, l, exposure.LimitsOf(l, class, r.lookup.Settings), service, o)
	default: // Without a class, nothing can say that a closed Service may be opened.
		if why := exposure.JudgeWithoutClass(l, service); why != nil {
			err = r.setClosed(ctx, result, service, why, o)
		}
	}
	exposure.ShowService(&o.status, service)
	return cmp.Or(err, labelErr)
}

// keepMountLabel keeps a Service whose selector somebody has replaced from leading to pods that have not joined its Listener.
func (r *reconciler) keepMountLabel(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, service *corev1.Service, o *outcome) error {
	undone := o.problem != nil && o.problem.Reason == v1alpha1.ReasonFieldOverridden // A webhook would undo this write too.
	if service == nil || o.written || undone || !ownership.OwnedBy(service, l.UID) {
		return nil
	}
	_, err := write.AsProblem(r.patchService(ctx, result, service, "its selector would lead to other pods than its Listener's", func(s *corev1.Service) {
		s.Spec.Selector = labels.Merge(s.Spec.Selector, labels.Set{v1alpha1.MountLabel(l.UID): v1alpha1.LabelValue(l.Name)})
	}))
	return err
}

// noteClasses records the classes that have a say in a Listener's Service. A mistyped className must not free a Listener from
// the class that it was in. Nor must a change of class that is stuck, since the Service then still has the old class's address.
func (r *reconciler) noteClasses(l *v1alpha1.Listener, service *corev1.Service, o *outcome) {
	former := cmp.Or(l.Status.FormerClassName, l.Status.ClassName)
	if class := r.store.ClassOf(l); class != nil {
		o.status.ClassName = class.Name
	}
	if o.written || service == nil || former == o.status.ClassName {
		former = ""
	}
	o.status.FormerClassName = former
}

// leaveForbiddenClass deletes the load balancer of a Listener that moves on from a class which it may not use. A provider would
// let it keep its address, which is that class's.
func (r *reconciler) leaveForbiddenClass(ctx context.Context, result *loop.Result, l *v1alpha1.Listener) (*explain.Problem, error) {
	forbidden := r.store.CheckNamespace(l.Namespace, cmp.Or(l.Status.FormerClassName, l.Status.ClassName))
	if !forbidden.IsBroken() {
		return nil, nil
	}
	service, err := r.lookup.ServiceOf(ctx, l)
	if service == nil || service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil, err
	}
	refusal, err := write.AsProblem(r.write.Remove(ctx, result, service, "it is to be made anew, because "+forbidden.Cause))
	return cmp.Or(refusal, explain.Waiting(v1alpha1.ReasonWaitingForService, explain.Service(service.Name), "the Service is being made anew for its new class").
		WithFix(exposure.CheckController)), err
}

func (r *reconciler) enforce(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, limits *exposure.Limits, service *corev1.Service, o *outcome) error {
	if limits.InsideOnly() && o.status.SharedLoadBalancer != nil {
		exposure.ShowInsideOnly(&o.status)
	}
	ofService, serviceErr := r.tighten(ctx, result, limits, service, o)
	ofBalancer, balancerErr := r.tightenBalancer(ctx, result, l, limits, o)
	ofRoute, routeErr := r.judgeRoutes(ctx, result, l, limits, o)
	if err := cmp.Or(serviceErr, balancerErr, routeErr); err != nil {
		return err
	}
	why := cmp.Or(o.closeFor, ofService, ofBalancer, ofRoute)
	if why == nil && exposure.IsClosed(service) && o.mayHideConflict() {
		o.problem = exposure.Closed(o.status, o.problem, o.problem)
		return nil
	}
	if why == nil && l.Status.SharedLoadBalancer != nil && o.status.SharedLoadBalancer == nil {
		return nil // Its old numbers would lead to its pods again. The change of its status brings the next reconcile.
	}
	return r.setClosed(ctx, result, service, why, o)
}

// setClosed closes a Listener's Service for a cause, or opens it if that is nil.
func (r *reconciler) setClosed(ctx context.Context, result *loop.Result, service *corev1.Service, why *explain.Problem, o *outcome) error {
	reason := "it is within the restrictions of its class again, so it is opened"
	if why != nil {
		reason = "it is closed, because " + why.Cause
	}
	refusal, err := write.AsProblem(r.patchService(ctx, result, service, reason, func(s *corev1.Service) { exposure.SetClosed(s, why != nil) }))
	switch {
	case refusal != nil && why != nil:
		o.problem = refusal.In("%s, and the Listener cannot be closed", why.Cause)
	case refusal != nil:
		o.problem = refusal.In("the Listener is closed, and cannot be opened")
	case why != nil:
		o.problem = exposure.Closed(o.status, why, o.problem)
	}
	return err
}

// mayHideConflict reports whether a Listener has no address, for another cause than a conflict. It may have lost its address
// in one, and that cannot be judged meanwhile.
func (o *outcome) mayHideConflict() bool {
	if len(o.status.IngressAddresses) > 0 || o.problem == nil {
		return false
	}
	return o.exposure == nil || o.exposure.MakesUpEndpoints() && o.problem.Reason != v1alpha1.ReasonEndpointConflict
}

// tighten brings a Service within the limits. It explains how that is still beyond them, if it is.
func (r *reconciler) tighten(ctx context.Context, result *loop.Result, limits *exposure.Limits, service *corev1.Service, o *outcome) (*explain.Problem, error) {
	refusal, err := write.AsProblem(r.patchService(ctx, result, service, "it would let in clients that its class or its Listener keeps out", limits.Tighten))
	if o.exposure == nil {
		limits.WithdrawLostAddresses(&o.status, service)
	}
	excess := limits.Judge(service)
	if excess != nil && !o.problem.IsBroken() {
		o.problem = cmp.Or(refusal, limits.Refusal(), o.problem)
	}
	return excess, err
}

func (r *reconciler) tightenBalancer(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, limits *exposure.Limits, o *outcome) (*explain.Problem, error) {
	shared := o.status.SharedLoadBalancer
	if shared == nil {
		return nil, nil
	}
	defer r.pools.Lock(store.BalancerPoolKey(l.Namespace, shared.ServiceName))()
	balancer, err := r.store.Services.Fetch(ctx, l.Namespace, shared.ServiceName)
	if balancer == nil || !sharedport.IsBalancer(balancer) {
		exposure.Withdraw(&o.status)
		return nil, err
	}
	return r.tighten(ctx, result, limits, balancer, o)
}

// judgeRoutes explains a route that is beyond the limits. Unless the Listener is broken, its routes have just been written,
// and the cache may not show that yet.
func (r *reconciler) judgeRoutes(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, limits *exposure.Limits, o *outcome) (*explain.Problem, error) {
	if !o.problem.IsBroken() {
		return nil, nil
	}
	for api, route := range r.routesOf(l) {
		if limits.InsideOnly() {
			refusal, err := write.AsProblem(r.write.Remove(ctx, result, route, exposure.ListenerAndClass(l)+" is for clients inside the cluster"))
			if err != nil {
				return nil, err
			} else if refusal == nil {
				exposure.ShowInsideOnly(&o.status)
				continue
			}
		}
		if excess := limits.JudgeRoute(api, route); excess != nil {
			return excess, nil
		}
	}
	return nil, nil
}

// patchService writes what edit does to a Service, and leaves service as the API server then has it.
func (r *reconciler) patchService(ctx context.Context, result *loop.Result, service *corev1.Service, reason string, edit func(*corev1.Service)) error {
	edited := service.DeepCopy()
	if edit(edited); equality.Semantic.DeepEqual(edited, service) {
		return nil
	}
	written := service.DeepCopy()
	err := r.write.Amend(ctx, result, written, v1alpha1.ServiceFieldManager, reason, func() { *written = *edited })
	if written.ResourceVersion != service.ResourceVersion {
		*service = *written
	}
	return err
}

package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file makes a class's restrictions hold when a Listener's objects cannot be written as they should be, and when somebody
// has added to them. It looks only at what exists, so it needs nothing else to be right.

// restrict brings all that leads to a Listener's pods within its limits. If that fails, it closes the Listener, and if it
// succeeds, it opens a closed one. It corrects the outcome to match.
func (r *listenerReconciler) restrict(ctx context.Context, l *v1alpha1.Listener, o *outcome) error {
	service, err := fetch[corev1.Service](ctx, r, l.Namespace, v1alpha1.ServiceName(l.Name))
	if err != nil {
		return err
	}
	if service != nil && !isChildOf(l, explain.KindService, service) {
		service = nil
	}
	// A mistyped className must not free a Listener from the class that it was in.
	class := cmp.Or(r.store.classes.get("", exposure.ClassName(l)), r.store.classes.get("", l.Status.ClassName))
	if class != nil {
		o.status.ClassName = class.Name
	}
	if class != nil && service != nil {
		if err := r.enforce(ctx, l, exposure.LimitsOf(l, class, r.settings), service, o); err != nil {
			return err
		}
	}
	exposure.ShowService(&o.status, service)
	return nil
}

func isChildOf(l *v1alpha1.Listener, kind string, object client.Object) bool {
	standing, _ := ownership.JudgeChild(l, kind, object)
	return standing == ownership.Own || standing == ownership.Stray
}

func (r *listenerReconciler) enforce(ctx context.Context, l *v1alpha1.Listener, limits *exposure.Limits, service *corev1.Service, o *outcome) error {
	if limits.InsideOnly() && o.status.SharedLoadBalancer != nil {
		exposure.ShowInsideOnly(&o.status)
	}
	ofService, serviceErr := r.tighten(ctx, limits, service, o)
	ofBalancer, balancerErr := r.tightenBalancer(ctx, l, limits, o)
	ofRoute, routeErr := r.judgeRoutes(ctx, l, limits, o)
	if err := cmp.Or(serviceErr, balancerErr, routeErr); err != nil {
		return err
	}
	why := cmp.Or(o.closeFor, ofService, ofBalancer, ofRoute)
	if why == nil && exposure.IsClosed(service) && o.mayHideConflict() {
		o.problem = exposure.Closed(o.problem, o.problem)
		return nil
	}
	reason := "it is within the restrictions of its class again, so it is opened"
	if why != nil {
		reason = "it is closed, because " + why.Cause
	}
	refusal, err := asProblem(r.patchService(ctx, service, reason, func(s *corev1.Service) { exposure.SetClosed(s, why != nil) }))
	switch {
	case refusal != nil && why != nil:
		o.problem = refusal.In("%s, and the Listener cannot be closed", why.Cause)
	case refusal != nil:
		o.problem = refusal.In("the Listener is closed, and cannot be opened")
	case why != nil:
		o.problem = exposure.Closed(why, o.problem)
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
func (r *listenerReconciler) tighten(ctx context.Context, limits *exposure.Limits, service *corev1.Service, o *outcome) (*explain.Problem, error) {
	refusal, err := asProblem(r.patchService(ctx, service, "it would let in clients that its class or its Listener keeps out", limits.Tighten))
	if o.exposure == nil {
		limits.WithdrawLostAddresses(&o.status, service)
	}
	excess := limits.Judge(service)
	if excess != nil && !o.problem.IsBroken() {
		o.problem = cmp.Or(refusal, limits.Refusal(), o.problem)
	}
	return excess, err
}

func (r *listenerReconciler) tightenBalancer(ctx context.Context, l *v1alpha1.Listener, limits *exposure.Limits, o *outcome) (*explain.Problem, error) {
	shared := o.status.SharedLoadBalancer
	if shared == nil {
		return nil, nil
	}
	defer r.lockPool(balancerPoolKey(l.Namespace, shared.ServiceName))()
	balancer, err := fetch[corev1.Service](ctx, r, l.Namespace, shared.ServiceName)
	if balancer == nil || !sharedport.IsBalancer(balancer) {
		exposure.Withdraw(&o.status)
		return nil, err
	}
	return r.tighten(ctx, limits, balancer, o)
}

// judgeRoutes explains a route that is beyond the limits. Unless the Listener is broken, its routes have just been written,
// and the cache may not show that yet.
func (r *listenerReconciler) judgeRoutes(ctx context.Context, l *v1alpha1.Listener, limits *exposure.Limits, o *outcome) (*explain.Problem, error) {
	if !o.problem.IsBroken() {
		return nil, nil
	}
	for api, route := range r.routesOf(l) {
		if limits.InsideOnly() {
			refusal, err := asProblem(r.remove(ctx, api.Kind, route, listenerAndClass(l)+" is for clients inside the cluster"))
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

// patchService writes what edit does to a Service, and leaves service as the API server then has it. The Service no longer
// matches its last manifest afterwards, so it loses that manifest's hash.
func (r *listenerReconciler) patchService(ctx context.Context, service *corev1.Service, reason string, edit func(*corev1.Service)) error {
	edited := service.DeepCopy()
	if edit(edited); equality.Semantic.DeepEqual(edited, service) {
		return nil
	}
	delete(edited.Annotations, v1alpha1.AnnotationAppliedHash)
	written := service.DeepCopy()
	if err := r.patch(ctx, explain.KindService, written, reason, func() { *written = *edited }); err != nil {
		return err
	}
	err := r.handOverPatchedFields(ctx, written)
	*service = *written
	return err
}

package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// uncached marks writes to kinds whose informers are our own, not the manager's.
const uncached = client.DisableReadYourWritesConsistency

// syncRoutes writes the route that a Listener's class asks for, deletes any other, and adds the result to observed.
func (r *listenerReconciler) syncRoutes(ctx context.Context, l *v1alpha1.Listener, e *listener.Exposure, observed *listener.Observed) (*listener.Problem, error) {
	name := v1alpha1.ServiceName(l.Name)
	for _, kind := range []listener.Kind{listener.KindRoute, listener.KindTLSRoute, listener.KindHTTPRoute} {
		old := r.routes.get(kind, l.Namespace, name)
		if kind != e.Kind() && old != nil && old.GetDeletionTimestamp() == nil && listenerOwner(old) != nil && listenerOwner(old).UID == l.UID {
			if err := remove(ctx, r, old, uncached); err != nil {
				return nil, err
			}
		}
	}
	if !e.Kind().Routed() || observed.Service == nil {
		return nil, nil
	}
	if problem, err := r.routes.require(ctx, e.Kind()); problem != nil || err != nil {
		return within("ListenerClass", listener.ClassName(l), problem), err
	}
	if e.Kind() != listener.KindRoute {
		if problem, err := r.routes.require(ctx, kindGateway); problem != nil || err != nil {
			return within("ListenerClass", listener.ClassName(l), problem), err
		}
		observed.Gateway, _ = r.routes.get(kindGateway, e.Gateway().Namespace, e.Gateway().Name).(*gatewayv1.Gateway)
	}

	object := optionalKinds[e.Kind()].empty
	if live := r.routes.get(e.Kind(), l.Namespace, name); live != nil {
		ours, problem, err := r.makeWay(ctx, l, string(e.Kind()), live, uncached)
		if problem != nil || err != nil {
			return problem, err
		}
		if ours {
			object, observed.Route = live, live
		}
	}
	object = object.DeepCopyObject().(client.Object)
	problem, err := r.applyRoute(ctx, e, observed, object)
	if problem == nil && err == nil {
		observed.Route = object
	}
	return problem, err
}

func (r *listenerReconciler) applyRoute(ctx context.Context, e *listener.Exposure, observed *listener.Observed, object client.Object) (*listener.Problem, error) {
	switch e.Kind() {
	case listener.KindTLSRoute:
		m, problem := e.TLSRoute()
		return applyRoute(ctx, r, m, problem, object)
	case listener.KindHTTPRoute:
		m, problem := e.HTTPRoute()
		return applyRoute(ctx, r, m, problem, object)
	default:
		m, problem := e.Route(observed.Service)
		return applyRoute(ctx, r, m, problem, object)
	}
}

func applyRoute[Spec any](ctx context.Context, c client.Writer, m *listener.Manifest[Spec], problem *listener.Problem, object client.Object) (*listener.Problem, error) {
	if problem != nil {
		return problem, nil
	}
	return refusal(m.Kind, *m.Metadata.Name, apply(ctx, c, m, object, client.FieldOwner(v1alpha1.ServiceFieldManager), uncached))
}

package listener

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// syncRoute writes the route that a Listener's way in asks for, deletes any other, and adds the result to observed.
func (r *reconciler) syncRoute(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed, warnings *explain.Warnings) (*explain.Problem, error) {
	way := e.Way()
	if err := r.removeOtherRoutes(ctx, result, l, way); err != nil {
		return nil, err
	}
	if way.RouteAPI == nil {
		return nil, nil
	}
	if observed.Service == nil {
		return nil, nil // A route would have nothing to lead to.
	}
	if problem, err := r.observeRoute(ctx, result, l, e, observed); problem != nil || err != nil {
		return problem, err
	}
	plan, problem := e.Route(*observed)
	if problem != nil {
		return problem, nil
	}
	object := way.RouteAPI.New()
	live, exists := observed.Route.(client.Object)
	switch {
	case plan.ReplaceBecause != "":
		if err := r.write.Remove(ctx, result, live, plan.ReplaceBecause); err != nil {
			return write.AsProblem(err)
		}
		observed.Route = nil
	case exists:
		object = live.DeepCopyObject().(client.Object)
	}
	overridden, err := r.write.Apply(ctx, result, write.ApplyRequest{
		Manifest: plan.Manifest, Object: object, NeededBy: exposure.ListenerAndClass(l), Manager: v1alpha1.ServiceFieldManager,
		// The client cannot wait for its cache to show this write, because the informers of routes come and go.
		Options: []client.PatchOption{client.DisableReadYourWritesConsistency},
	})
	warnings.Add(overridden.Warning())
	if err == nil {
		observed.Route = object
	}
	return write.AsProblem(err)
}

// removeOtherRoutes deletes the routes that a Listener had with another way in.
func (r *reconciler) removeOtherRoutes(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, way *exposure.Way) error {
	for api, old := range r.routesOf(l) {
		if api != way.RouteAPI {
			if err := r.write.Remove(ctx, result, old, fmt.Sprintf("%s now has the way in %s", exposure.ListenerAndClass(l), way.Kind)); err != nil {
				return err
			}
		}
	}
	return nil
}

// routesOf returns the routes of a Listener that we have not deleted, by their kind.
func (r *reconciler) routesOf(l *v1alpha1.Listener) map[*exposure.API]client.Object {
	routes := map[*exposure.API]client.Object{}
	for _, api := range exposure.APIs() {
		route := r.store.Optional.Get(api, l.Namespace, v1alpha1.ServiceName(l.Name))
		if api.IsRoute() && route != nil && ownership.IsChildOf(l, api.Kind, route) && !r.write.HasDeleted(route.GetUID()) {
			routes[api] = route
		}
	}
	return routes
}

// observeRoute adds a Listener's route, and the object that it attaches to, to observed.
func (r *reconciler) observeRoute(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed) (*explain.Problem, error) {
	way := e.Way()
	if problem, err := r.requireAPI(ctx, result, l, way.RouteAPI, v1alpha1.ServiceName(l.Name)); problem != nil || err != nil {
		return problem, err
	}
	if way.ParentAPI != nil {
		if problem, err := r.requireAPI(ctx, result, l, way.ParentAPI, e.Parent().Name); problem != nil || err != nil {
			return problem, err
		}
		observed.Parent = r.store.Optional.Get(way.ParentAPI, e.Parent().Namespace, e.Parent().Name)
		observed.NamespaceLabels = r.store.Namespace(l.Namespace).Labels
	}
	live := r.store.Optional.Get(way.RouteAPI, l.Namespace, v1alpha1.ServiceName(l.Name))
	if live == nil {
		return nil, nil
	}
	ours, problem, err := r.takeOrDeleteExisting(ctx, result, l, way.RouteAPI.Kind, live)
	if ours {
		observed.Route = live
	}
	return problem, err
}

// requireAPI returns a problem if the cluster lacks the API of the object objectName, and then asks for another reconcile.
func (r *reconciler) requireAPI(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, api *exposure.API, objectName string) (*explain.Problem, error) {
	if installed, err := r.store.Optional.Await(ctx, api); installed || err != nil {
		return nil, err
	}
	var waited time.Duration
	if ready := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		waited = time.Since(ready.LastTransitionTime.Time)
	}
	result.ComeBackForAPI(waited)
	return api.NotInstalled(exposure.ClassName(l), objectName), nil
}

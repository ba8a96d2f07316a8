package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// syncRoute writes the route that a Listener's way in asks for, deletes any other, and adds the result to observed.
func (r *listenerReconciler) syncRoute(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed, warnings *warningList) (*explain.Problem, error) {
	way := e.Way()
	if err := r.removeOtherRoutes(ctx, l, way); err != nil {
		return nil, err
	}
	if way.RouteAPI == nil {
		return nil, nil
	}
	if observed.Service == nil {
		return nil, nil // A route would have nothing to lead to.
	}
	if problem, err := r.observeRoute(ctx, l, e, observed); problem != nil || err != nil {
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
		if err := r.remove(ctx, way.RouteAPI.Kind, live, plan.ReplaceBecause); err != nil {
			return asProblem(err)
		}
		observed.Route = nil
	case exists:
		object = live.DeepCopyObject().(client.Object)
	}
	overridden, err := r.apply(ctx, applyRequest{
		manifest: plan.Manifest, object: object, neededBy: listenerAndClass(l), manager: v1alpha1.ServiceFieldManager,
		// The client cannot wait for its cache to show this write, because routes are cached by our own informers.
		options: []client.PatchOption{client.DisableReadYourWritesConsistency},
	})
	warnings.add(overridden.warning())
	if err == nil {
		observed.Route = object
	}
	return asProblem(err)
}

// removeOtherRoutes deletes the routes that a Listener had with another way in.
func (r *listenerReconciler) removeOtherRoutes(ctx context.Context, l *v1alpha1.Listener, way *exposure.Way) error {
	for api, old := range r.routesOf(l) {
		if api != way.RouteAPI {
			if err := r.remove(ctx, api.Kind, old, fmt.Sprintf("%s now has the way in %s", listenerAndClass(l), way.Kind)); err != nil {
				return err
			}
		}
	}
	return nil
}

// routesOf returns the routes of a Listener that we have not deleted, by their kind.
func (r *listenerReconciler) routesOf(l *v1alpha1.Listener) map[*exposure.API]client.Object {
	routes := map[*exposure.API]client.Object{}
	for _, api := range exposure.APIs() {
		route := r.optional.get(api, l.Namespace, v1alpha1.ServiceName(l.Name))
		if api.IsRoute() && route != nil && isChildOf(l, api.Kind, route) && !r.deletions.has(route.GetUID()) {
			routes[api] = route
		}
	}
	return routes
}

// observeRoute adds a Listener's route, and the object that it attaches to, to observed.
func (r *listenerReconciler) observeRoute(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed) (*explain.Problem, error) {
	way := e.Way()
	if problem, err := r.requireAPI(ctx, l, way.RouteAPI, v1alpha1.ServiceName(l.Name)); problem != nil || err != nil {
		return problem, err
	}
	if way.ParentAPI != nil {
		if problem, err := r.requireAPI(ctx, l, way.ParentAPI, e.Parent().Name); problem != nil || err != nil {
			return problem, err
		}
		observed.Parent = r.optional.get(way.ParentAPI, e.Parent().Namespace, e.Parent().Name)
	}
	live := r.optional.get(way.RouteAPI, l.Namespace, v1alpha1.ServiceName(l.Name))
	if live == nil {
		return nil, nil
	}
	ours, problem, err := r.takeOrDeleteExisting(ctx, l, way.RouteAPI.Kind, live)
	if ours {
		observed.Route = live
	}
	return problem, err
}

// requireAPI returns a problem if the cluster lacks the API of the object objectName. No event announces that an API has
// been installed, so it also asks for another reconcile. The pause grows with the time for which the Listener has not
// been ready.
func (r *listenerReconciler) requireAPI(ctx context.Context, l *v1alpha1.Listener, api *exposure.API, objectName string) (*explain.Problem, error) {
	if installed, err := r.optional.await(ctx, api); installed || err != nil {
		return nil, err
	}
	pause := time.Second
	if ready := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		pause = max(pause, time.Since(ready.LastTransitionTime.Time)/4)
	}
	lookAgain(ctx, min(pause, 15*time.Second))
	return api.NotInstalled(exposure.ClassName(l), objectName), nil
}

package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listenerReconciler gives each Listener its Service, its route and its status.
type listenerReconciler struct {
	reconciler

	optional *optionalAPIs
}

func addListenerReconciler(ctx context.Context, mgr manager.Manager, shared reconciler) error {
	r, s := &listenerReconciler{reconciler: shared}, shared.store
	wake := func(keys ...string) []types.NamespacedName { return keysOf(s.listenersByKeys(keys...)...) }
	running, err := r.addLoop(mgr, loop{"listener", r.reconcile, r.listenerAndPods},
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName {
			keys := keysOf(l)
			for _, endpoint := range endpointKeys(l) {
				// Wake the other Listeners that publish this endpoint, so that they update their warning about the
				// conflict. If there are many, each has the warning already, and waking them all would take quadratic
				// time.
				if rivals := s.listeners.by(byEndpoint, endpoint); len(rivals) <= 20 {
					keys = append(keys, keysOf(rivals...)...)
				}
			}
			return keys
		}),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName {
			return keysOf(s.listeners.by(byClass, c.Name)...)
		}),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			keys := wake(listenerKey(o.Namespace, o.Name))
			if len(keys) == 0 && ownership.IsStrayChild(o) {
				return keysOf(o)
			}
			return keys
		}),
		on(s, s.services, s.listenersOfBalancer),
		on(s, s.slices, listenerOfSlice),
		// A number is free once its slice is gone and no status names it, whichever comes last.
		onlyWhen(s.slices, slicePortsChanged, func(slice *discoveryv1.EndpointSlice) []types.NamespacedName {
			a, _ := sharedport.AssignmentOf(slice)
			return s.listenersWithoutPorts(slice.Namespace, a.Balancer)
		}),
		onlyWhen(s.listeners, sharedPortsChanged, func(l *v1alpha1.Listener) []types.NamespacedName {
			if l.Status.SharedLoadBalancer == nil {
				return nil
			}
			return s.listenersWithoutPorts(l.Namespace, l.Status.SharedLoadBalancer.ServiceName)
		}),
		on(s, s.pods, func(p *corev1.Pod) []types.NamespacedName { return wake(podListenerKeys(p)...) }),
		on(s, s.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName { return wake(volumeListenerKeys(pv)...) }),
		on(s, s.nodes, func(n *corev1.Node) []types.NamespacedName {
			var keys []string
			for _, pod := range s.pods.by(byNode, v1alpha1.LabelValue(n.Name)) {
				keys = append(keys, podListenerKeys(pod)...)
			}
			for _, pv := range s.volumes.by(byNode, v1alpha1.LabelValue(n.Name)) {
				keys = append(keys, volumeListenerKeys(pv)...)
			}
			return wake(keys...)
		}),
	)
	if err != nil {
		return err
	}
	r.optional, err = newOptionalAPIs(ctx, mgr, s, running)
	return err
}

func (r *listenerReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	l, err := fetch[v1alpha1.Listener](ctx, r, key.Namespace, key.Name)
	switch {
	case err != nil:
		return err
	case l == nil:
		r.warnOfStrayService(ctx, key)
	case l.DeletionTimestamp == nil:
		err = r.publish(ctx, l)
	}
	return cmp.Or(err, r.syncSlices(ctx, key, l))
}

// publish brings a Listener's objects and its status up to date.
func (r *listenerReconciler) publish(ctx context.Context, l *v1alpha1.Listener) error {
	var warnings warningList
	status, problem, err := r.sync(ctx, l, &warnings)
	if status == nil {
		return err
	}
	r.setMounted(ctx, l, status)
	status.Warnings = nil
	for _, warning := range append(warnings, r.store.listenerWarnings(l, *status)...) {
		status.Warnings = append(status.Warnings, warning.AsWarning())
		r.events.warn(ctx, l, warning)
	}
	r.events.report(ctx, l, problem)
	if err := r.writeStatus(ctx, l, *status); err != nil {
		return err
	}
	return cmp.Or(err, r.notePortsForBackups(ctx, l))
}

// sync writes a Listener's Service and route, and returns its status. If it returns an error, the status is nil, unless
// the Service is gone and the addresses in the current status must be withdrawn.
func (r *listenerReconciler) sync(ctx context.Context, l *v1alpha1.Listener, warnings *warningList) (*v1alpha1.ListenerStatus, *explain.Problem, error) {
	e, problem := r.expose(l)
	if problem == nil {
		var err error
		if problem, err = r.prepareMove(ctx, l, e); err != nil {
			return nil, nil, err
		}
	}
	if problem != nil {
		return new(exposure.StalledStatus(l, problem, metav1.Now())), problem, nil
	}
	service, problem, err := r.syncPortsAndService(ctx, l, e, warnings)
	if err != nil {
		if service != nil || len(l.Status.IngressAddresses) == 0 {
			return nil, nil, err
		}
		problem = explain.Waiting(v1alpha1.ReasonWaitingForService, explain.Service(v1alpha1.ServiceName(l.Name)), "the Service is gone, and is being made anew").
			WithFix("if this lasts, read the controller's log")
		status, problem := e.Status(exposure.Observed{}, problem, metav1.Now())
		return &status, problem, err
	}
	observed := r.store.observe(l, e, service)
	balancerProblem, err := r.syncBalancer(ctx, l, e, &observed, warnings)
	if err != nil {
		return nil, nil, err
	}
	routeProblem, err := r.syncRoute(ctx, l, e, &observed, warnings)
	if err != nil {
		return nil, nil, err
	}
	r.observeDNS(ctx, l, e, &observed)
	status, problem := e.Status(observed, cmp.Or(problem, balancerProblem, routeProblem), metav1.Now())
	return &status, problem, nil
}

func (r *reconciler) listenerAndPods(key types.NamespacedName) []client.Object {
	l := r.store.listeners.get(key.Namespace, key.Name)
	if l == nil {
		return nil
	}
	return append(objects(r.store.podsOfListeners(l)...), l)
}

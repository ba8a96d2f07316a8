package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listenerReconciler gives each Listener its Service, its route and its status.
type listenerReconciler struct {
	reconciler

	routes *routeAPIs
}

func addListenerReconciler(ctx context.Context, mgr manager.Manager, shared reconciler) error {
	r, s := &listenerReconciler{reconciler: shared}, shared.store
	wake := func(keys ...string) []types.NamespacedName { return keysOf(s.listenersByKeys(keys...)...) }
	c, err := addController(mgr, "listener", r.reconcile,
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName { return keysOf(l) }),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName {
			return keysOf(s.listeners.by(byClass, c.Name)...)
		}),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName { return wake(listenerKey(o.Namespace, o.Name)) }),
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
	r.routes, err = newRouteAPIs(ctx, mgr, s, c)
	return err
}

func (r *listenerReconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	l, err := fetch[v1alpha1.Listener](ctx, r, key.Namespace, key.Name)
	if l == nil || l.DeletionTimestamp != nil {
		return 0, err
	}
	status, problem, err := r.sync(ctx, l)
	if err != nil {
		return 0, err
	}
	// DeepEqual takes an empty list for none, and ZooKeeper's operator does not.
	if !equality.Semantic.DeepEqual(status, l.Status) || l.Status.IngressAddresses == nil {
		l.Status = status
		if err := r.Status().Update(ctx, l); err != nil {
			return 0, fmt.Errorf("write the status: %w", err)
		}
	}
	since := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady).LastTransitionTime
	return retryAfter(problem, since.Time, r.events.announce(l, problem)), nil
}

// sync writes a Listener's Service and route, and returns its status.
func (r *listenerReconciler) sync(ctx context.Context, l *v1alpha1.Listener) (v1alpha1.ListenerStatus, *listener.Problem, error) {
	exposure, problem := r.expose(l)
	if problem != nil {
		return listener.StalledStatus(l, problem, metav1.Now()), problem, nil
	}
	service, problem, err := r.syncService(ctx, l, exposure)
	if err != nil {
		return l.Status, nil, err
	}
	observed := listener.Observed{Service: service}
	routeProblem, err := r.syncRoutes(ctx, l, exposure, &observed)
	if err != nil {
		return l.Status, nil, err
	}
	if service != nil && exposure.Kind() == listener.KindNodePort {
		observed.Nodes = r.nodesOf(l, service)
	}
	status, problem := exposure.Status(observed, cmp.Or(problem, routeProblem), metav1.Now())
	return status, problem, nil
}

func (r *reconciler) expose(l *v1alpha1.Listener) (*listener.Exposure, *listener.Problem) {
	class, problem := r.store.class(listener.ClassName(l))
	if problem != nil {
		return nil, problem
	}
	return listener.Expose(l, class, r.settings)
}

// nodesOf returns the nodes of a Listener's pinned volumes and of the pods that it serves.
func (r *listenerReconciler) nodesOf(l *v1alpha1.Listener, service *corev1.Service) []*corev1.Node {
	var nodes []*corev1.Node
	key := listenerKey(l.Namespace, l.Name)
	for _, pv := range r.store.volumes.by(byListener, key) {
		if node, _ := r.store.pinnedNode(pv); node != nil && len(r.store.claimOf(pv)) > 0 {
			nodes = append(nodes, node)
		}
	}
	for _, pod := range r.store.pods.by(byListener, key) {
		if node := r.store.nodes.get("", pod.Spec.NodeName); node != nil && listener.Serves(service, pod) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

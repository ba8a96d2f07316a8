package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// sliceReconciler keeps the EndpointSlices of each pod behind a shared load balancer. It goes by the Listeners' statuses and
// Services alone, so it works whatever is wrong with a Listener. A pod's IP is soon given to another pod, in any namespace,
// and a slice that stood still would lead there.
type sliceReconciler struct{ reconciler }

func addSliceReconcilers(mgr manager.Manager, shared reconciler) error {
	r, s := &sliceReconciler{shared}, shared.store
	podsOf := func(listeners ...*v1alpha1.Listener) []types.NamespacedName {
		var keys []types.NamespacedName
		for _, l := range listeners {
			if l.Status.SharedLoadBalancer != nil {
				keys = append(keys, keysOf(s.pods.by(byListener, listenerKey(l.Namespace, l.Name))...)...)
			}
		}
		return keys
	}
	pod := func(key types.NamespacedName) []client.Object { return objects(s.pods.get(key.Namespace, key.Name)) }
	_, err := r.addLoop(mgr, loop{"slices", r.reconcile, pod},
		on(s, s.pods, func(p *corev1.Pod) []types.NamespacedName {
			if len(s.backendsOf(p))+len(s.slices.by(byPod, p.Namespace+"/"+p.Name)) == 0 {
				return nil
			}
			return keysOf(p)
		}),
		onlyWhen(s.listeners, sharedPortsChanged, func(l *v1alpha1.Listener) []types.NamespacedName { return podsOf(l) }),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			return podsOf(append(s.listenersOfBalancer(o), s.listenersByKeys(listenerKey(o.Namespace, o.Name))...)...)
		}),
		on(s, s.slices, func(slice *discoveryv1.EndpointSlice) []types.NamespacedName {
			if sharedport.PodOf(slice) == "" {
				return nil
			}
			return []types.NamespacedName{{Namespace: slice.Namespace, Name: sharedport.PodOf(slice)}}
		}),
	)
	return errors.Join(err, r.addMigration(mgr))
}

// backendsOf returns the Listeners of a pod that publish numbers on a shared load balancer.
func (s *store) backendsOf(pod *corev1.Pod) []sharedport.Backend {
	var backends []sharedport.Backend
	for _, name := range slices.Compact(slices.Sorted(slices.Values(mountedListeners(pod)))) {
		for _, l := range s.listenersByKeys(listenerKey(pod.Namespace, name)) {
			if l.Status.SharedLoadBalancer == nil {
				continue
			}
			own, balancer := s.services.get(l.Namespace, v1alpha1.ServiceName(l.Name)), s.services.get(l.Namespace, l.Status.SharedLoadBalancer.ServiceName)
			if own != nil && ownership.IsChild(own) && balancer != nil {
				backends = append(backends, sharedport.Backend{Listener: l, Service: own, Balancer: balancer})
			}
		}
	}
	return backends
}

// slicesOf returns the EndpointSlices that the pod with a key should have.
func (s *store) slicesOf(key types.NamespacedName) []*discoveryv1.EndpointSlice {
	pod := s.pods.get(key.Namespace, key.Name)
	if pod == nil {
		return nil
	}
	return sharedport.SlicesOf(pod, s.backendsOf(pod))
}

func (r *sliceReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	wanted := r.store.slicesOf(key)
	var err error
	for _, want := range wanted {
		err = cmp.Or(r.writeSlice(ctx, want), err)
	}
	for _, slice := range r.store.slices.by(byPod, key.String()) {
		if !slices.ContainsFunc(wanted, func(want *discoveryv1.EndpointSlice) bool { return want.Name == slice.Name }) {
			err = cmp.Or(r.remove(ctx, sharedport.KindSlice, slice, fmt.Sprintf("that load balancer no longer leads to pod %q", key.Name)), err)
		}
	}
	return err
}

// writeSlice also makes again a slice that a foreground deletion of its pod has taken, while that pod is still draining.
func (r *sliceReconciler) writeSlice(ctx context.Context, want *discoveryv1.EndpointSlice) error {
	var ports []string
	for _, port := range want.Ports {
		ports = append(ports, *port.Name)
	}
	reason := fmt.Sprintf("the ports %s of the shared load balancer lead to pod %q", explain.List(ports), sharedport.PodOf(want))
	slice, err := fetch[discoveryv1.EndpointSlice](ctx, r, want.Namespace, want.Name)
	switch {
	case err != nil:
		return err
	case slice == nil || r.deletions.has(slice.UID):
		return r.create(ctx, sharedport.KindSlice, want, reason)
	}
	return r.patch(ctx, sharedport.KindSlice, slice, reason, func() {
		maps.Copy(slice.Labels, want.Labels)
		metav1.SetMetaDataAnnotation(&slice.ObjectMeta, v1alpha1.AnnotationPod, sharedport.PodOf(want))
		slice.OwnerReferences, slice.Ports, slice.Endpoints = want.OwnerReferences, want.Ports, want.Endpoints
	})
}

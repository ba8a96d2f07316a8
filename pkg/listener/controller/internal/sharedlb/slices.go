package sharedlb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// sliceReconciler keeps the EndpointSlices of each pod behind a shared load balancer. It goes by the Listeners' statuses and
// Services alone, so it works whatever is wrong with a Listener. A pod's IP is soon given to another pod, in any namespace,
// and a slice that stood still would lead there.
type sliceReconciler struct {
	store *store.Store
	write *write.Writer
	pools *Pools
}

func (r *sliceReconciler) triggers() []loop.Trigger {
	s := r.store
	podsOf := func(listeners ...*v1alpha1.Listener) []loop.Key {
		var keys []loop.Key
		for _, l := range listeners {
			if l.Status.SharedLoadBalancer != nil {
				keys = append(keys, loop.Keys(s.PodsNaming(l)...)...)
			}
		}
		return keys
	}
	return []loop.Trigger{
		loop.OnEach(s.Pods, func(p *corev1.Pod) bool {
			return len(r.backendsOf(p))+len(s.Slices.By(store.ByPod, p.Namespace+"/"+p.Name)) > 0
		}),
		loop.OnlyWhen(s.Listeners, sharedPortsChanged, func(l *v1alpha1.Listener) []loop.Key { return podsOf(l) }),
		loop.On(s.Services, func(o *corev1.Service) []loop.Key {
			return podsOf(append(s.ListenersOfBalancer(o), s.ListenersNamedLike(o)...)...)
		}),
		loop.On(s.Slices, func(slice *discoveryv1.EndpointSlice) []loop.Key {
			if sharedport.PodOf(slice) == "" {
				return nil
			}
			return []loop.Key{{Namespace: slice.Namespace, Name: sharedport.PodOf(slice)}}
		}),
	}
}

// backendsOf returns the Listeners of a pod that publish numbers on a shared load balancer.
func (r *sliceReconciler) backendsOf(pod *corev1.Pod) []sharedport.Backend {
	var backends []sharedport.Backend
	for _, name := range slices.Compact(slices.Sorted(slices.Values(podstate.MountedListeners(pod)))) {
		for _, l := range r.store.ListenersByKeys(store.ListenerKey(pod.Namespace, name)) {
			if l.Status.SharedLoadBalancer == nil {
				continue
			}
			own, balancer := r.store.Services.Get(l.Namespace, v1alpha1.ServiceName(l.Name)), r.store.Services.Get(l.Namespace, l.Status.SharedLoadBalancer.ServiceName)
			if own != nil && ownership.IsChild(own) && balancer != nil {
				backends = append(backends, sharedport.Backend{Listener: l, Service: own, Balancer: balancer})
			}
		}
	}
	return backends
}

// slicesOf returns the EndpointSlices that the pod with a key should have.
func (r *sliceReconciler) slicesOf(key loop.Key) []*discoveryv1.EndpointSlice {
	pod := r.store.Pods.Get(key.Namespace, key.Name)
	if pod == nil {
		return nil
	}
	return sharedport.SlicesOf(pod, r.backendsOf(pod))
}

func (r *sliceReconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	wanted := r.slicesOf(key)
	var err error
	for _, want := range wanted {
		err = cmp.Or(r.writeSlice(ctx, result, want), err)
	}
	for _, slice := range r.store.Slices.By(store.ByPod, key.String()) {
		if !slices.ContainsFunc(wanted, func(want *discoveryv1.EndpointSlice) bool { return want.Name == slice.Name }) {
			err = cmp.Or(r.write.Remove(ctx, result, slice, fmt.Sprintf("that load balancer no longer leads to pod %q", key.Name)), err)
		}
	}
	return err
}

// writeSlice also makes again a slice that a foreground deletion of its pod has taken, while that pod is still draining.
func (r *sliceReconciler) writeSlice(ctx context.Context, result *loop.Result, want *discoveryv1.EndpointSlice) error {
	var ports []string
	for _, port := range want.Ports {
		ports = append(ports, *port.Name)
	}
	reason := fmt.Sprintf("the ports %s of the shared load balancer lead to pod %q", explain.List(ports), sharedport.PodOf(want))
	slice, err := r.store.Slices.Fetch(ctx, want.Namespace, want.Name)
	switch {
	case err != nil:
		return err
	case slice == nil || r.write.HasDeleted(slice.UID):
		return r.write.Create(ctx, result, want, reason)
	}
	return r.write.Patch(ctx, result, slice, reason, func() {
		maps.Copy(slice.Labels, want.Labels)
		metav1.SetMetaDataAnnotation(&slice.ObjectMeta, v1alpha1.AnnotationPod, sharedport.PodOf(want))
		slice.OwnerReferences, slice.Ports, slice.Endpoints = want.OwnerReferences, want.Ports, want.Endpoints
	})
}

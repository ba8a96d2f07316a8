package listener

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// triggers says which changes wake a Listener.
func (r *reconciler) triggers() []loop.Trigger {
	s := r.store
	wake := func(keys ...string) []loop.Key { return loop.Keys(s.ListenersByKeys(keys...)...) }
	return []loop.Trigger{
		loop.On(s.Listeners, func(l *v1alpha1.Listener) []loop.Key {
			keys := loop.Keys(l)
			for _, stake := range exposure.StakesOf(l, l.Status) {
				// Wake the other Listeners that publish this endpoint, so that they update their warning about the
				// conflict. If there are many, each has the warning already, and waking them all would take quadratic
				// time.
				if rivals := s.Listeners.By(store.ByEndpoint, stake.Key); stake.IsEndpoint() && len(rivals) <= 20 {
					keys = append(keys, loop.Keys(rivals...)...)
				}
			}
			return keys
		}),
		loop.On(s.Classes, func(c *v1alpha1.ListenerClass) []loop.Key {
			return loop.Keys(append(s.Listeners.By(store.ByClass, c.Name), s.Listeners.By(store.ByLastClass, c.Name)...)...)
		}),
		loop.OnlyWhen(s.Namespaces, store.Relabelled, func(o *corev1.Namespace) []loop.Key { return loop.Keys(s.Listeners.In(o.Name)...) }),
		loop.On(s.Services, func(o *corev1.Service) []loop.Key {
			keys := loop.Keys(s.ListenersNamedLike(o)...)
			if len(keys) == 0 && ownership.IsStrayChild(o) {
				return loop.Keys(o)
			}
			return keys
		}),
		loop.On(s.Services, func(o *corev1.Service) []loop.Key { return loop.Keys(s.ListenersOfBalancer(o)...) }),
		loop.On(s.ConfigMaps, r.listenersWithoutPorts),
		loop.On(s.Pods, func(p *corev1.Pod) []loop.Key { return wake(store.PodListenerKeys(p)...) }),
		loop.On(s.Volumes, func(pv *corev1.PersistentVolume) []loop.Key { return wake(store.VolumeListenerKeys(pv)...) }),
		loop.On(s.Nodes, func(n *corev1.Node) []loop.Key {
			var keys []string
			for _, pod := range s.PodsOn(n.Name) {
				keys = append(keys, store.PodListenerKeys(pod)...)
			}
			for _, pv := range s.VolumesPinnedTo(n.Name) {
				keys = append(keys, store.VolumeListenerKeys(pv)...)
			}
			return wake(keys...)
		}),
		loop.OnOptional(s.Optional, exposure.APIs(), r.triggerFor),
	}
}

// triggerFor wakes the Listeners that an object of an optional API concerns.
func (r *reconciler) triggerFor(api *exposure.API, t store.Table[client.Object]) loop.Trigger {
	if api.IsRoute() {
		return loop.On(t, func(route client.Object) []loop.Key { return loop.Keys(r.store.ListenersNamedLike(route)...) })
	}
	// Only changes to a Gateway's spec count. Its status holds the number of its routes, so each new route would
	// otherwise wake the Listeners of all the others.
	return loop.OnlyWhen(t, store.SpecChanged, func(parent client.Object) []loop.Key {
		var keys []loop.Key
		for _, class := range r.store.Classes.All() {
			if exposure.ParentName(class) == parent.GetName() {
				keys = append(keys, loop.Keys(r.store.Listeners.By(store.ByClass, class.Name)...)...)
			}
		}
		return keys
	})
}

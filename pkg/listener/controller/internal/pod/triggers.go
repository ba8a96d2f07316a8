package pod

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// triggers says which changes wake a pod.
func (r *reconciler) triggers() []loop.Trigger {
	s := r.store
	return []loop.Trigger{
		loop.On(s.Pods, func(p *corev1.Pod) []loop.Key {
			var pods []*corev1.Pod
			if podstate.IsPlugin(p) {
				pods = s.JoinedPodsOn(p.Spec.NodeName)
			}
			if slices.ContainsFunc(p.Spec.Volumes, volume.IsInline) || len(s.ListenerClaims(p)) > 0 || store.HasOptions(p) || hasClosedLabel(p) {
				pods = append(pods, p)
			}
			return loop.Keys(pods...)
		}),
		// A StatefulSet decides which pods are only guests of a claim.
		loop.OnlyWhen(s.StatefulSets, store.Replaced, func(set *appsv1.StatefulSet) []loop.Key {
			return loop.Keys(s.PodsOfClaims(s.ClaimsOfSet(set)...)...)
		}),
		// The Listener of a shared claim has the ports of all its pods. When one pod ends, the others are reconciled,
		// which removes its ports. A pod may also be waiting for another's options to change.
		loop.OnlyWhen(s.Pods, store.PodEndedOrEdited, func(p *corev1.Pod) []loop.Key { return loop.Keys(s.PodsOfClaims(s.ListenerClaims(p)...)...) }),
		loop.OnDriver(s, func() []loop.Key { return loop.Keys(s.PodsOfListeners(s.Listeners.All()...)...) }),
		loop.On(s.Claims, func(c *corev1.PersistentVolumeClaim) []loop.Key {
			if !s.IsListenerClaim(c) {
				return nil
			}
			return loop.Keys(s.PodsOfClaims(c)...)
		}),
		loop.On(s.Volumes, func(pv *corev1.PersistentVolume) []loop.Key {
			return loop.Keys(s.PodsOfClaims(s.ClaimsOfVolumes(pv)...)...)
		}),
		loop.On(s.Listeners, func(l *v1alpha1.Listener) []loop.Key { return loop.Keys(s.PodsOfListeners(l)...) }),
		loop.On(s.Listeners, r.podsThatKeptListWith),
		loop.On(s.Groups, func(g *v1alpha1.ListenerGroup) []loop.Key { return loop.Keys(s.ReadersOf(g)...) }),
		loop.On(s.Services, func(o *corev1.Service) []loop.Key {
			// A pod can do nothing with a Service until its Listener has a status, and that will wake it.
			listeners := slices.DeleteFunc(s.ListenersNamedLike(o), func(l *v1alpha1.Listener) bool { return len(l.Status.Conditions) == 0 })
			return loop.Keys(s.PodsOfListeners(listeners...)...)
		}),
		loop.On(s.Classes, func(c *v1alpha1.ListenerClass) []loop.Key {
			return loop.Keys(append(s.PodsOfListeners(s.Listeners.By(store.ByClass, c.Name)...), s.PodsOfClaims(s.ClaimsOfClass(c)...)...)...)
		}),
		loop.On(s.Nodes, func(n *corev1.Node) []loop.Key {
			pinned := s.ClaimsOfVolumes(s.VolumesPinnedTo(n.Name)...)
			return loop.Keys(append(s.JoinedPodsOn(n.Name), s.PodsOfClaims(pinned...)...)...)
		}),
		loop.On(s.PodListeners, podOf),
	}
}

func podOf(object *v1alpha1.PodListeners) []loop.Key {
	if len(object.OwnerReferences) == 0 {
		return nil
	}
	return []loop.Key{{Namespace: object.Namespace, Name: object.OwnerReferences[0].Name}}
}

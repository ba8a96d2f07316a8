package lifetime

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// triggers says which changes wake a Listener that may have outlived its volume.
func (r *reconciler) triggers() []loop.Trigger {
	s := r.store
	wake := func(listeners []*v1alpha1.Listener) []loop.Key {
		return loop.Keys(slices.DeleteFunc(listeners, func(l *v1alpha1.Listener) bool {
			return !ownership.IsVolumesOwn(l) || r.lookup.UseOf(l) == lookup.UseOngoing
		})...)
	}
	return []loop.Trigger{
		loop.OnlyWhen(s.Listeners, store.OwnersChanged, func(l *v1alpha1.Listener) []loop.Key {
			return wake(s.ListenersNamedLike(l))
		}),
		loop.OnlyWhen(s.Pods, store.PodEndedOrRelabelled, func(p *corev1.Pod) []loop.Key {
			return wake(s.ListenersByKeys(append(store.PodListenerKeys(p), store.PodClaimListenerKeys(p)...)...))
		}),
		loop.OnlyWhen(s.Claims, store.Replaced, func(c *corev1.PersistentVolumeClaim) []loop.Key {
			return wake(s.ListenersNamedLike(c))
		}),
		loop.OnlyWhen(s.Volumes, store.Replaced, func(pv *corev1.PersistentVolume) []loop.Key {
			if !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil {
				return nil
			}
			return wake(s.ListenersByKeys(store.ListenerKey(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)))
		}),
	}
}

package claim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// triggers says which changes wake a claim.
func (r *reconciler) triggers() []loop.Trigger {
	s := r.store
	return []loop.Trigger{
		loop.On(s.Claims, func(c *corev1.PersistentVolumeClaim) []loop.Key {
			if !s.IsListenerClaim(c) {
				return nil
			}
			return loop.Keys(append(s.Claims.By(store.ByOldVolume, volume.PersistentVolumeName(c)), c)...)
		}),
		// A restored claim must wait until the original claim and its volume are gone, so a change to that volume wakes
		// it.
		loop.On(s.Volumes, func(pv *corev1.PersistentVolume) []loop.Key {
			return loop.Keys(append(s.ClaimsOfVolumes(pv), s.Claims.By(store.ByOldVolume, pv.Name)...)...)
		}),
		loop.OnlyWhen(s.Pods, store.PodMovedOn, func(p *corev1.Pod) []loop.Key { return loop.Keys(s.ListenerClaims(p)...) }),
		loop.On(s.Classes, func(c *v1alpha1.ListenerClass) []loop.Key { return loop.Keys(s.ClaimsOfClass(c)...) }),
		loop.OnlyWhen(s.Namespaces, store.Relabelled, func(o *corev1.Namespace) []loop.Key {
			return loop.Keys(slices.DeleteFunc(s.Claims.In(o.Name), func(c *corev1.PersistentVolumeClaim) bool { return !s.IsListenerClaim(c) })...)
		}),
		loop.OnlyWhen(s.Listeners, store.SpecOrOwnersChanged, func(l *v1alpha1.Listener) []loop.Key {
			claims := append(s.ClaimsOfListener(l), s.ClaimsOfPods(s.PodsNaming(l)...)...)
			// A claim's own Listener matters to it only while it is to be handed back to the claim's volume.
			return loop.Keys(slices.DeleteFunc(claims, func(c *corev1.PersistentVolumeClaim) bool {
				return ownership.MadeFor(l) == c.UID && !ownership.OwnedBy(l, c.UID)
			})...)
		}),
		loop.On(s.Nodes, func(n *corev1.Node) []loop.Key {
			return loop.Keys(s.ClaimsOfVolumes(s.VolumesPinnedTo(n.Name)...)...)
		}),
		loop.On(s.StorageClasses, func(c *storagev1.StorageClass) []loop.Key {
			if c.Provisioner != v1alpha1.DriverName {
				return nil
			}
			return loop.Keys(slices.DeleteFunc(s.Claims.All(), func(claim *corev1.PersistentVolumeClaim) bool {
				return claim.Spec.VolumeName != "" || ptr.Deref(claim.Spec.StorageClassName, "") != c.Name
			})...)
		}),
	}
}

package store

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file follows the references between cached pods, claims, volumes, Listeners and Nodes.

// IsOurStorageClass reports whether a claim with this storageClassName is a listener claim.
func (s *Store) IsOurStorageClass(name *string) bool {
	className := ptr.Deref(name, "")
	return volume.IsOurStorageClass(className, s.StorageClasses.Get("", className))
}

// IsListenerClaim reports whether a claim, which may be nil, is for a listener volume.
func (s *Store) IsListenerClaim(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	pv := s.Volumes.Get("", claim.Spec.VolumeName)
	class := s.StorageClasses.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
	return volume.IsListenerClaim(claim, pv, class)
}

// ListenerClaims returns the listener claims that a pod mounts.
func (s *Store) ListenerClaims(pod *corev1.Pod) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, v := range pod.Spec.Volumes {
		if claim := s.Claims.Get(pod.Namespace, volume.ClaimName(pod, v)); s.IsListenerClaim(claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// ClaimOf returns the claim that a volume was made for, or nil if that no longer exists.
func (s *Store) ClaimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if pv == nil || pv.Spec.ClaimRef == nil {
		return nil
	}
	ref := pv.Spec.ClaimRef
	if claim := s.Claims.Get(ref.Namespace, ref.Name); claim != nil && claim.UID == ref.UID {
		return claim
	}
	return nil
}

// ClaimsOfVolumes returns those claims of volumes that still exist.
func (s *Store) ClaimsOfVolumes(volumes ...*corev1.PersistentVolume) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, pv := range volumes {
		if claim := s.ClaimOf(pv); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// ClaimsOfListener returns the claims that lead to a Listener, by themselves or by their volumes.
func (s *Store) ClaimsOfListener(l *v1alpha1.Listener) []*corev1.PersistentVolumeClaim {
	return append(s.Claims.By(ByListener, ListenerKey(l.Namespace, l.Name)), s.ClaimsOfVolumes(s.VolumesOfListener(l)...)...)
}

// VolumesOfListener returns the volumes that lead to a Listener. It may leave out one whose claim is gone.
func (s *Store) VolumesOfListener(l *v1alpha1.Listener) []*corev1.PersistentVolume {
	key := ListenerKey(l.Namespace, l.Name)
	volumes := s.Volumes.By(ByListener, key)
	if claim := s.Claims.Get(l.Namespace, v1alpha1.LabelValue(l.Name)); claim != nil {
		pv := s.Volumes.Get("", volume.BoundName(claim))
		if pv != nil && slices.Contains(VolumeListenerKeys(pv), key) {
			volumes = append(volumes, pv)
		}
	}
	return volumes
}

// ClaimsOfPods returns the listener claims that pods mount.
func (s *Store) ClaimsOfPods(pods ...*corev1.Pod) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, pod := range pods {
		claims = append(claims, s.ListenerClaims(pod)...)
	}
	return claims
}

// ClaimsOfClass returns the claims that name a class, themselves, through their pod, or through their Listener.
func (s *Store) ClaimsOfClass(class *v1alpha1.ListenerClass) []*corev1.PersistentVolumeClaim {
	claims := append(s.Claims.By(ByClass, class.Name), s.ClaimsOfPods(s.Pods.By(ByClass, class.Name)...)...)
	for _, l := range s.Listeners.By(ByClass, class.Name) {
		claims = append(claims, s.ClaimsOfListener(l)...)
	}
	return claims
}

// PodsOfClaims returns the pods that mount claims and have not finished.
func (s *Store) PodsOfClaims(claims ...*corev1.PersistentVolumeClaim) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, claim := range claims {
		pods = append(pods, s.Pods.By(ByClaim, claim.Namespace+"/"+claim.Name)...)
	}
	return slices.DeleteFunc(pods, podstate.Finished)
}

// HostOf returns the name of the pod that a claim from a StatefulSet's template leads to, if pod is only its guest.
func (s *Store) HostOf(claim string, pod *corev1.Pod) string {
	return volume.HostOf(claim, pod, func(name string) *appsv1.StatefulSet { return s.StatefulSets.Get(pod.Namespace, name) })
}

// PodsBehind returns the pods that a claim leads to: those of PodsOfClaims, without its guests. Only they have a say in
// its Listener and its pin.
func (s *Store) PodsBehind(claim *corev1.PersistentVolumeClaim) []*corev1.Pod {
	return slices.DeleteFunc(s.PodsOfClaims(claim), func(pod *corev1.Pod) bool { return s.HostOf(claim.Name, pod) != "" })
}

// ClaimsOfSet returns the listener claims whose names begin as those from a StatefulSet's templates do.
func (s *Store) ClaimsOfSet(set *appsv1.StatefulSet) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, template := range set.Spec.VolumeClaimTemplates {
		prefix := template.Name + "-" + set.Name + "-"
		claims = append(claims, slices.DeleteFunc(s.Claims.In(set.Namespace), func(c *corev1.PersistentVolumeClaim) bool {
			return !strings.HasPrefix(c.Name, prefix) || !s.IsListenerClaim(c)
		})...)
	}
	return claims
}

// PodsNaming returns the pods whose labels or own options name a Listener, or an earlier one of its name.
func (s *Store) PodsNaming(l *v1alpha1.Listener) []*corev1.Pod {
	key := ListenerKey(l.Namespace, l.Name)
	withClaim := slices.DeleteFunc(s.Pods.By(ByClaim, key), func(p *corev1.Pod) bool { return !slices.Contains(PodListenerKeys(p), key) })
	return append(s.Pods.By(ByListener, key), withClaim...)
}

// PodsOfListeners returns the pods that mount Listeners or are waiting to.
func (s *Store) PodsOfListeners(listeners ...*v1alpha1.Listener) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, l := range listeners {
		pods = append(append(pods, s.PodsNaming(l)...), s.PodsOfClaims(s.ClaimsOfListener(l)...)...)
	}
	return pods
}

// PodsOn returns the cached pods of a node.
func (s *Store) PodsOn(node string) []*corev1.Pod {
	return s.Pods.By(byNode, v1alpha1.LabelValue(node))
}

// JoinedPodsOn returns the pods of a node that have a Listener.
func (s *Store) JoinedPodsOn(node string) []*corev1.Pod {
	return slices.DeleteFunc(s.PodsOn(node), func(p *corev1.Pod) bool { return len(PodListenerKeys(p)) == 0 })
}

// IsMounted reports whether a pod that has not finished mounts a Listener, or is waiting to.
func (s *Store) IsMounted(l *v1alpha1.Listener) bool {
	// A pod without the mount label counts only if the Listener was made for a volume, because such a Listener exists
	// before its pod is labelled. Any other Listener may merely have the name that the pod's volume needs.
	madeForVolume := ownership.IsVolumesOwn(l) || ownership.IsStrayListener(l)
	return slices.ContainsFunc(s.PodsOfListeners(l), func(p *corev1.Pod) bool {
		return (podstate.HasMountLabel(p, l) || madeForVolume && s.HostOf(l.Name, p) == "") && !podstate.Finished(p)
	})
}

// ListenersNamedLike returns the Listener whose Service or route would have an object's name, and the one with that very name.
func (s *Store) ListenersNamedLike(object client.Object) []*v1alpha1.Listener {
	return s.Listeners.By(ByListener, ListenerKey(object.GetNamespace(), object.GetName()))
}

// ListenersByKeys returns the Listeners that have keys of the index ByListener.
func (s *Store) ListenersByKeys(keys ...string) []*v1alpha1.Listener {
	var listeners []*v1alpha1.Listener
	for _, key := range keys {
		listeners = append(listeners, s.Listeners.By(ByListener, key)...)
	}
	return listeners
}

// VolumesPinnedTo returns the volumes that are pinned to a node.
func (s *Store) VolumesPinnedTo(node string) []*corev1.PersistentVolume {
	return s.Volumes.By(byNode, v1alpha1.LabelValue(node))
}

// PinnedNode returns the Node that a volume is pinned to, and whether it is pinned at all.
func (s *Store) PinnedNode(pv *corev1.PersistentVolume) (node *corev1.Node, pinned bool) {
	value := volume.PinnedNode(pv)
	if nodes := s.Nodes.By(byNode, value); len(nodes) > 0 {
		return nodes[0], true
	}
	return nil, value != ""
}

// ListenersOfBalancer returns the Listeners that use or wait for the shared load balancer with a Service's name.
func (s *Store) ListenersOfBalancer(service *corev1.Service) []*v1alpha1.Listener {
	if pool, _ := sharedport.PoolOf(service.Name); pool == "" {
		return nil
	}
	return slices.DeleteFunc(s.Listeners.By(ByPool, BalancerPoolKey(service.Namespace, service.Name)), func(l *v1alpha1.Listener) bool {
		return l.Status.SharedLoadBalancer != nil && l.Status.SharedLoadBalancer.ServiceName != service.Name
	})
}

// ReadersOf returns the pods that may have a volume with the members of a group.
func (s *Store) ReadersOf(g *v1alpha1.ListenerGroup) []*corev1.Pod {
	key := g.Namespace + "/" + g.Name
	return append(s.Pods.By(byGroup, key), s.PodsOfClaims(s.Claims.By(byGroup, key)...)...)
}

// KeptLists returns the PodListeners that hold a group's list and are not ready, so that the list may not follow its group.
func (s *Store) KeptLists() []*v1alpha1.PodListeners {
	return s.PodListeners.By(byKeptList, "")
}

// Driver returns our CSIDriver, or nil.
func (s *Store) Driver() *storagev1.CSIDriver {
	return s.Drivers.Get("", v1alpha1.DriverName)
}

// AttributesOf returns the options of a pod's volume as the pod and its claim have them now.
func (s *Store) AttributesOf(pod *corev1.Pod, v corev1.Volume) map[string]string {
	if claim := s.Claims.Get(pod.Namespace, volume.ClaimName(pod, v)); claim != nil {
		return volume.OverridesOf(pod, v.Name).Apply(claim.Annotations)
	}
	return volume.OwnAttributes(pod, v)
}

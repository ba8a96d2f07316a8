package controller

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file follows the references between cached pods, claims, volumes, Listeners and Nodes.

func (s *store) isOurStorageClass(name *string) bool {
	className := ptr.Deref(name, "")
	return volume.IsOurStorageClass(className, s.storageClasses.get("", className))
}

func (s *store) isListenerClaim(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	pv := s.volumes.get("", claim.Spec.VolumeName)
	class := s.storageClasses.get("", ptr.Deref(claim.Spec.StorageClassName, ""))
	return volume.IsListenerClaim(claim, pv, class)
}

// listenerClaims returns the listener claims that a pod mounts.
func (s *store) listenerClaims(pod *corev1.Pod) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, v := range pod.Spec.Volumes {
		if claim := s.claims.get(pod.Namespace, volume.ClaimName(pod, v)); s.isListenerClaim(claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// claimOf returns the claim that a volume was made for, or nil if that no longer exists.
func (s *store) claimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if pv == nil || pv.Spec.ClaimRef == nil {
		return nil
	}
	ref := pv.Spec.ClaimRef
	if claim := s.claims.get(ref.Namespace, ref.Name); claim != nil && claim.UID == ref.UID {
		return claim
	}
	return nil
}

func (s *store) claimsOfVolumes(volumes ...*corev1.PersistentVolume) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, pv := range volumes {
		if claim := s.claimOf(pv); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (s *store) claimsOfListener(key string) []*corev1.PersistentVolumeClaim {
	return append(s.claims.by(byListener, key), s.claimsOfVolumes(s.volumes.by(byListener, key)...)...)
}

// claimsOfPods returns the listener claims that pods mount.
func (s *store) claimsOfPods(pods ...*corev1.Pod) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, pod := range pods {
		claims = append(claims, s.listenerClaims(pod)...)
	}
	return claims
}

// claimsOfClass returns the claims that name a class, themselves, through their pod, or through their Listener.
func (s *store) claimsOfClass(class *v1alpha1.ListenerClass) []*corev1.PersistentVolumeClaim {
	claims := append(s.claims.by(byClass, class.Name), s.claimsOfPods(s.pods.by(byClass, class.Name)...)...)
	for _, l := range s.listeners.by(byClass, class.Name) {
		claims = append(claims, s.claimsOfListener(listenerKey(l.Namespace, l.Name))...)
	}
	return claims
}

// podsOfClaims returns the pods that mount claims and have not finished.
func (s *store) podsOfClaims(claims ...*corev1.PersistentVolumeClaim) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, claim := range claims {
		pods = append(pods, s.pods.by(byClaim, claim.Namespace+"/"+claim.Name)...)
	}
	return slices.DeleteFunc(pods, podstate.Finished)
}

// hostOf returns the name of the pod that a claim from a StatefulSet's template leads to, if pod is only its guest.
func (s *store) hostOf(claim string, pod *corev1.Pod) string {
	return volume.HostOf(claim, pod, func(name string) *appsv1.StatefulSet { return s.statefulSets.get(pod.Namespace, name) })
}

// podsBehind returns the pods that a claim leads to: those of podsOfClaims, without its guests. Only they have a say in
// its Listener and its pin.
func (s *store) podsBehind(claim *corev1.PersistentVolumeClaim) []*corev1.Pod {
	return slices.DeleteFunc(s.podsOfClaims(claim), func(pod *corev1.Pod) bool { return s.hostOf(claim.Name, pod) != "" })
}

// claimsOfSet returns the listener claims whose names begin as those from a StatefulSet's templates do.
func (s *store) claimsOfSet(set *appsv1.StatefulSet) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, template := range set.Spec.VolumeClaimTemplates {
		prefix := template.Name + "-" + set.Name + "-"
		claims = append(claims, slices.DeleteFunc(s.claims.by(toolscache.NamespaceIndex, set.Namespace), func(c *corev1.PersistentVolumeClaim) bool {
			return !strings.HasPrefix(c.Name, prefix) || !s.isListenerClaim(c)
		})...)
	}
	return claims
}

// podsOfListeners returns the pods that mount Listeners or are waiting to.
func (s *store) podsOfListeners(listeners ...*v1alpha1.Listener) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, l := range listeners {
		key := listenerKey(l.Namespace, l.Name)
		pods = append(append(pods, s.pods.by(byListener, key)...), s.podsOfClaims(s.claimsOfListener(key)...)...)
	}
	return pods
}

// joinedPodsOn returns the pods of a node that have a Listener.
func (s *store) joinedPodsOn(node string) []*corev1.Pod {
	return slices.DeleteFunc(s.pods.by(byNode, v1alpha1.LabelValue(node)), func(p *corev1.Pod) bool { return len(podListenerKeys(p)) == 0 })
}

// isMounted reports whether a pod that has not finished mounts a Listener, or is waiting to.
func (s *store) isMounted(l *v1alpha1.Listener) bool {
	// A pod without the mount label counts only if the Listener was made for a volume, because such a Listener exists
	// before its pod is labelled. Any other Listener may merely have the name that the pod's volume needs.
	madeForVolume := ownership.IsVolumesOwn(l) || ownership.IsStrayListener(l)
	return slices.ContainsFunc(s.podsOfListeners(l), func(p *corev1.Pod) bool {
		_, labelled := p.Labels[v1alpha1.MountLabel(l.UID)]
		return (labelled || madeForVolume && s.hostOf(l.Name, p) == "") && !podstate.Finished(p)
	})
}

func (s *store) listenersByKeys(keys ...string) []*v1alpha1.Listener {
	var listeners []*v1alpha1.Listener
	for _, key := range keys {
		listeners = append(listeners, s.listeners.by(byListener, key)...)
	}
	return listeners
}

// pinnedNode returns the Node that a volume is pinned to, and whether it is pinned at all.
func (s *store) pinnedNode(pv *corev1.PersistentVolume) (node *corev1.Node, pinned bool) {
	value := volume.PinnedNode(pv)
	if nodes := s.nodes.by(byNode, value); len(nodes) > 0 {
		return nodes[0], true
	}
	return nil, value != ""
}

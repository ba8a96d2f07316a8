package store

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file works out the keys under which objects are indexed.

// ListenerKey returns the index key of a Listener. It uses the name in the form of a label value, so that the key can
// also be built from a pod's mount label.
func ListenerKey(namespace, name string) string {
	return namespace + "/" + v1alpha1.LabelValue(name)
}

func keyIfSet(key string) []string { return keyIf(true, key) }

// keyIf returns a key, unless it does not apply or is empty.
func keyIf(applies bool, key string) []string {
	if !applies || key == "" {
		return nil
	}
	return []string{key}
}

// targetKeys returns the key of the Listener that a volume with a class or a Listener's name leads to. own is the name
// that the Listener has if the volume names a class.
func targetKeys(namespace, own, class, name string) []string {
	if class == "" && name == "" {
		return nil
	}
	return []string{ListenerKey(namespace, cmp.Or(name, own))}
}

// claimListenerKeys returns the Listeners that a claim's annotations may lead to.
func claimListenerKeys(claim *corev1.PersistentVolumeClaim) []string {
	var keys []string
	class, name := volume.Target(claim.Annotations)
	for _, filled := range volume.NamesForClaim(name, claim) {
		keys = append(keys, targetKeys(claim.Namespace, claim.Name, class, filled)...)
	}
	return keys
}

// VolumeListenerKeys returns the Listener that a PersistentVolume leads to, if any.
func VolumeListenerKeys(pv *corev1.PersistentVolume) []string {
	if !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil {
		return nil
	}
	class, name := volume.Target(pv.Spec.CSI.VolumeAttributes)
	return targetKeys(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name, class, name)
}

// PodListenerKeys returns the Listeners that a pod is labelled for, or that its own options lead to.
func PodListenerKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, name := range podstate.MountedListeners(pod) {
		keys = append(keys, ListenerKey(pod.Namespace, name))
	}
	for _, v := range pod.Spec.Volumes {
		if class, name := volume.Target(volume.OwnAttributes(pod, v)); class != "" || name != "" {
			own := cmp.Or(volume.ClaimName(pod, v), volume.InlineListenerName(pod.Name, v.Name))
			keys = append(keys, targetKeys(pod.Namespace, own, class, volume.NameForPod(name, pod))...)
		}
	}
	return keys
}

// PodClassKeys returns the classes that a pod's own options name.
func PodClassKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		class, _ := volume.Target(volume.OwnAttributes(pod, v))
		keys = append(keys, keyIfSet(class)...)
	}
	return keys
}

func podGroupKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		keys = append(keys, groupKeys(pod.Namespace, volume.OwnAttributes(pod, v))...)
	}
	return keys
}

func groupKeys(namespace string, attributes map[string]string) []string {
	if name := volume.GroupOf(attributes); name != "" {
		return []string{namespace + "/" + name}
	}
	return nil
}

// PodClaimListenerKeys returns, for each of a pod's claims, the key that the claim's own Listener would have. It does
// not check that the claims are listener claims.
func PodClaimListenerKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		if name := volume.ClaimName(pod, v); name != "" {
			keys = append(keys, ListenerKey(pod.Namespace, name))
		}
	}
	return keys
}

func endpointKeys(l *v1alpha1.Listener) []string {
	if l.DeletionTimestamp != nil {
		return nil
	}
	var keys []string
	for _, stake := range exposure.StakesOf(l, l.Status) {
		keys = append(keys, stake.Key)
	}
	return keys
}

func podClaimKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		if name := volume.ClaimName(pod, v); name != "" {
			keys = append(keys, pod.Namespace+"/"+name)
		}
	}
	return keys
}

// PoolKey names a pool: the Listeners of one namespace and class that share load balancers.
func PoolKey(namespace, pool string) string { return namespace + "/" + pool }

// BalancerPoolKey returns the key of the pool that a shared load balancer belongs to.
func BalancerPoolKey(namespace, balancer string) string {
	pool, _ := sharedport.PoolOf(balancer)
	return PoolKey(namespace, pool)
}

// ListenerPoolKeys returns the pool that a Listener's class would have, and the one whose numbers it publishes.
func ListenerPoolKeys(l *v1alpha1.Listener) []string {
	keys := []string{PoolKey(l.Namespace, sharedport.PoolName(exposure.ClassName(l)))}
	if shared := l.Status.SharedLoadBalancer; shared != nil {
		keys = append(keys, BalancerPoolKey(l.Namespace, shared.ServiceName))
	}
	return keys
}

package controller

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The indexes of the store.
const (
	byListener = "listener" // see listenerKey
	byClaim    = "claim"    // namespace/name
	byClass    = "class"
	byGroup    = "group"  // namespace/name of the ListenerGroup that a volume reads
	bySource   = "source" // namespace/name of the group that a mirror repeats
	byNode     = "node"   // the node's name as a label value

	byEndpoint   = "endpoint"    // the key of an exposure.Stake
	byPod        = "pod"         // namespace/name
	byOldVolume  = "old-volume"  // the volume that a restored claim names
	byLastClass  = "last-class"  // the class in a Listener's status, if its spec names another
	byWorkload   = "workload"    // see workloadKey
	byPluginNode = "plugin-node" // the node of a pod that is our node plugin
)

// listenerKey returns the index key of a Listener. It uses the name in the form of a label value, so that the key can
// also be built from a pod's mount label.
func listenerKey(namespace, name string) string {
	return namespace + "/" + v1alpha1.LabelValue(name)
}

func keyIfSet(key string) []string {
	if key == "" {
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
	return []string{listenerKey(namespace, cmp.Or(name, own))}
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

func volumeListenerKeys(pv *corev1.PersistentVolume) []string {
	if !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil {
		return nil
	}
	class, name := volume.Target(pv.Spec.CSI.VolumeAttributes)
	return targetKeys(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name, class, name)
}

// ownAttributes returns those options of a pod's volume that the pod itself holds: its overrides, and the attributes of
// an inline volume.
func ownAttributes(pod *corev1.Pod, v corev1.Volume) map[string]string {
	var attributes map[string]string
	if volume.IsInline(v) {
		attributes = v.CSI.VolumeAttributes
	}
	return volume.OverridesOf(pod, v.Name).Apply(attributes)
}

// podListenerKeys returns the Listeners that a pod is labelled for, or that its own options lead to.
func podListenerKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, name := range mountedListeners(pod) {
		keys = append(keys, listenerKey(pod.Namespace, name))
	}
	for _, v := range pod.Spec.Volumes {
		if class, name := volume.Target(ownAttributes(pod, v)); class != "" || name != "" {
			own := cmp.Or(volume.ClaimName(pod, v), volume.InlineListenerName(pod.Name, v.Name))
			keys = append(keys, targetKeys(pod.Namespace, own, class, volume.NameForPod(name, pod))...)
		}
	}
	return keys
}

// podClassKeys returns the classes that a pod's own options name.
func podClassKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		class, _ := volume.Target(ownAttributes(pod, v))
		keys = append(keys, keyIfSet(class)...)
	}
	return keys
}

func podGroupKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		keys = append(keys, groupKeys(pod.Namespace, ownAttributes(pod, v))...)
	}
	return keys
}

func groupKeys(namespace string, attributes map[string]string) []string {
	if name := volume.GroupOf(attributes); name != "" {
		return []string{namespace + "/" + name}
	}
	return nil
}

// podClaimListenerKeys returns, for each of a pod's claims, the key that the claim's own Listener would have. It does
// not check that the claims are listener claims.
func podClaimListenerKeys(pod *corev1.Pod) []string {
	var keys []string
	for _, v := range pod.Spec.Volumes {
		if name := volume.ClaimName(pod, v); name != "" {
			keys = append(keys, listenerKey(pod.Namespace, name))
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

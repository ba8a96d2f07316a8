package volume

import corev1 "k8s.io/api/core/v1"

// OwnAttributes returns those options of a pod's volume that the pod itself holds: its overrides, and the attributes of
// an inline volume.
func OwnAttributes(pod *corev1.Pod, v corev1.Volume) map[string]string {
	var attributes map[string]string
	if IsInline(v) {
		attributes = v.CSI.VolumeAttributes
	}
	return OverridesOf(pod, v.Name).Apply(attributes)
}

// AttributesOf returns the options that decide a claim's class or Listener: those of its volume, once it has one.
func AttributesOf(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) map[string]string {
	if pv == nil {
		return claim.Annotations
	}
	return pv.Spec.CSI.VolumeAttributes
}

// IsRestored reports whether a claim names a volume that was not made for its UID, as one from a backup does.
func IsRestored(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && claim.Spec.VolumeName != "pvc-"+string(claim.UID)
}

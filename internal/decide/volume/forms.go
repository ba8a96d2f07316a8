package volume

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A pod can declare a listener volume in three forms: inline, as a generic ephemeral volume, or by a claim's name.

// AnnotationSelectedNode is where the scheduler notes on a claim the node that it has chosen for the claim's pod.
const AnnotationSelectedNode = "volume.kubernetes.io/selected-node"

// IsInline reports whether a pod's volume is an inline listener volume.
func IsInline(v corev1.Volume) bool {
	return v.CSI != nil && v.CSI.Driver == v1alpha1.DriverName
}

// IsOurStorageClass reports whether the StorageClass with a name leads to our driver. class is that StorageClass, or
// nil. Our own class's name is accepted whatever class is, because a takeover from Stackable deletes it for a moment.
func IsOurStorageClass(name string, class *storagev1.StorageClass) bool {
	return name == v1alpha1.StorageClassName || class != nil && class.Provisioner == v1alpha1.DriverName
}

// IsListenerClaim reports whether a claim is for a listener volume. pv and class are its PersistentVolume and its
// StorageClass, and either may be nil. The PersistentVolume decides once the claim names it.
func IsListenerClaim(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, class *storagev1.StorageClass) bool {
	if pv != nil && pv.Name == claim.Spec.VolumeName {
		return IsListenerVolume(pv)
	}
	return IsOurStorageClass(ptr.Deref(claim.Spec.StorageClassName, ""), class)
}

// ClaimName returns the name of the claim behind a pod's volume, or "" if it has none.
func ClaimName(pod *corev1.Pod, v corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	}
	return ""
}

// InlineListenerName returns the name of the Listener that an inline volume by class gets.
func InlineListenerName(pod, volume string) string {
	name := pod + "-" + volume
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return v1alpha1.HostLabel(name)
	}
	return name
}

// OrphanedClaim explains a claim that has the name which a pod's ephemeral volume needs, but has no owner. It returns
// nil if the claim has an owner or is being deleted. To delete it ourselves, we would need that right for every claim.
func OrphanedClaim(claim *corev1.PersistentVolumeClaim) *explain.Problem {
	if claim.DeletionTimestamp != nil || len(claim.OwnerReferences) > 0 {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonNameConflict, explain.Claim(claim.Name),
		"claim %q has no owner, as after a restore from backup, and Kubernetes uses only an ephemeral claim that it has made for the pod", claim.Name).
		WithFix("delete the claim, which holds no data, and a new one is made")
}

// ListenerNotFound explains a volume that joins a Listener which does not exist.
func ListenerNotFound(namespace, name string) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonListenerNotFound, explain.Listener(name), "Listener %q does not exist in namespace %q", name, namespace).
		WithFix("create it, or correct %s", v1alpha1.OptionListenerName)
}

// Package ownership tells which objects belong to a Listener, and which Listeners belong to a volume.
//
// Owner references are the usual answer, but they get lost: a restore from backup drops them, and so does a
// deletion with --cascade=orphan. So each object also carries marks, as labels or annotations, which survive both.
package ownership

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// OwnedBy reports whether object has an owner with the given UID. It ignores the controller flag, because neither
// Stackable nor we set that flag on a Listener's owner.
func OwnedBy(object metav1.Object, owner types.UID) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == owner })
}

// Listener returns the reference to the Listener that controls a Service or route, or nil.
func Listener(object metav1.Object) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != "Listener" || !strings.HasPrefix(owner.APIVersion, v1alpha1.GroupName+"/") {
		return nil
	}
	return owner
}

// IsStrayChild reports whether a Service or route was made for a Listener, and has no owner now. Its instance label
// must match its name, so that a copy under another name does not count.
func IsStrayChild(object metav1.Object) bool {
	labels := object.GetLabels()
	instance := labels["app.kubernetes.io/instance"]
	return len(object.GetOwnerReferences()) == 0 && labels["app.kubernetes.io/managed-by"] == v1alpha1.ManagedBy &&
		v1alpha1.ServiceName(instance) == object.GetName()
}

// IsStrayListener reports whether a Listener was made for a volume, and has no owner now.
func IsStrayListener(l *v1alpha1.Listener) bool {
	_, applied := l.Annotations[v1alpha1.AnnotationAppliedHash]
	return len(l.OwnerReferences) == 0 && applied && l.Annotations[v1alpha1.AnnotationPod] != ""
}

// MadeFor returns the UID of the pod or claim that a Listener was made for, or "" if it has no such mark.
func MadeFor(l *v1alpha1.Listener) types.UID {
	name, uid, _ := strings.Cut(l.Annotations[v1alpha1.AnnotationMadeFor], "/")
	if name != l.Name {
		return ""
	}
	return types.UID(uid)
}

// BelongsTo reports whether a Listener was made for the pod, claim or PersistentVolume with a UID.
func BelongsTo(l *v1alpha1.Listener, uid types.UID) bool {
	return uid != "" && (OwnedBy(l, uid) || MadeFor(l) == uid)
}

// IsVolumesOwn reports whether a Listener was made for a volume, by us or by Stackable, and not written by a user.
func IsVolumesOwn(l *v1alpha1.Listener) bool {
	return MadeFor(l) != "" || slices.ContainsFunc(l.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.Kind == "PersistentVolume" || o.Kind == "Pod" && o.Name == l.Annotations[v1alpha1.AnnotationPod]
	})
}

// Anchor returns a reference to the CSIDriver object, which is the second owner of every Listener that is made for a
// volume.
//
// A foreground deletion removes an object's dependents at once. If the pod were the Listener's only owner, it would
// lose its Service while it is still draining. The garbage collector spares an object that has another owner, so the
// controller can delete the Listener itself, once the pod has stopped. An uninstall deletes the CSIDriver, which leaves
// the Listeners to the garbage collector again.
func Anchor(driver types.UID) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "storage.k8s.io/v1", Kind: "CSIDriver", Name: v1alpha1.DriverName, UID: driver}
}

// IsAnchor reports whether an owner is what Anchor returns, for this installation or an earlier one.
func IsAnchor(owner metav1.OwnerReference) bool {
	return owner.Kind == "CSIDriver" && owner.Name == v1alpha1.DriverName
}

// IsChild reports whether a Service or route was made for a Listener, whether or not it still has its owner.
func IsChild(object metav1.Object) bool {
	return Listener(object) != nil || IsStrayChild(object)
}

// OlderFirst orders objects that want the same thing. Ages are in whole seconds, so the names settle a tie.
func OlderFirst[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// PodReference names a pod as an owner.
func PodReference(pod *corev1.Pod) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
}

// VolumeReference names a PersistentVolume as an owner.
func VolumeReference(pv *corev1.PersistentVolume) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolume", Name: pv.Name, UID: pv.UID}
}

// ClaimReference names a claim as an owner.
func ClaimReference(claim *corev1.PersistentVolumeClaim) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID}
}

// toolLabels start the keys of the labels by which a tool finds the objects that it has applied. Such a tool deletes an
// object that has its label and is not in its files.
var toolLabels = []string{
	"applyset.kubernetes.io/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"kapp.k14s.io/", "objectset.rio.cattle.io/", "tanka.dev/", "qbec.io/", "kubecfg.ksonnet.io/",
}

// Inheritable returns those of an object's labels that are handed down to the objects which we make for it.
func Inheritable(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return slices.ContainsFunc(toolLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return labels
}

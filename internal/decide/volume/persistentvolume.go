package volume

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// provisionedBy is the annotation that tells Kubernetes to leave the deletion of a volume to us.
const provisionedBy = "pv.kubernetes.io/provisioned-by"

var provisionedName = regexp.MustCompile(`^pvc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// PersistentVolumeName returns the name of the PersistentVolume that we make for a claim, which is also its volume
// handle. The name normally comes from the claim's UID. A claim that is restored from a backup has a new UID, but its
// volumeName cannot be changed, so the volume gets its old name again.
func PersistentVolumeName(claim *corev1.PersistentVolumeClaim) string {
	if provisionedName.MatchString(claim.Spec.VolumeName) {
		return claim.Spec.VolumeName
	}
	return "pvc-" + string(claim.UID)
}

// BoundName returns the name of the PersistentVolume that a claim is bound to, or is going to be.
func BoundName(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Spec.VolumeName, PersistentVolumeName(claim))
}

// ParseClaim reads the options of a claim that has no volume yet, and refuses what a listener volume cannot be.
func ParseClaim(claim *corev1.PersistentVolumeClaim, overrides Overrides) (Options, *explain.Problem) {
	place := explain.Claim(claim.Name)
	switch spec := claim.Spec; {
	case spec.VolumeMode != nil && *spec.VolumeMode == corev1.PersistentVolumeBlock:
		return Options{}, invalid(place, "volumeMode is Block, and a listener volume is a directory of files").WithFix("make the claim again without volumeMode")
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return Options{}, invalid(place, "a listener volume cannot be filled from a data source").WithFix("make the claim again without dataSource and dataSourceRef")
	case spec.Selector != nil:
		return Options{}, invalid(place, "a listener volume is made for its claim, not selected").WithFix("make the claim again without selector")
	}
	return overrides.Parse(claim.Annotations, place)
}

// OwnTarget returns options that hold only the class or Listener which a claim itself names.
func OwnTarget(claim *corev1.PersistentVolumeClaim) Options {
	class, name := Target(claim.Annotations)
	return Options{Class: class, Name: name, place: explain.Claim(claim.Name)}
}

// PersistentVolume returns the volume for a claim, in the form that Stackable's operator gives it. o has been
// through ForClaim. It comes from the claim alone, because a volume must lead back to the claim's own class or Listener
// once no pod overrides that.
func PersistentVolume(claim *corev1.PersistentVolumeClaim, o Options, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	size := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	if size.IsZero() {
		size = resource.MustParse("1")
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        PersistentVolumeName(claim),
			Annotations: map[string]string{provisionedBy: v1alpha1.DriverName},
			Labels: map[string]string{
				v1alpha1.LabelListenerNamespace: claim.Namespace,
				v1alpha1.LabelListenerName:      v1alpha1.LabelValue(cmp.Or(o.Name, claim.Name)),
			},
		},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   claim.Spec.AccessModes,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: size},
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeReclaimPolicy: policy,
			StorageClassName:              *claim.Spec.StorageClassName,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: v1alpha1.DriverName, VolumeHandle: PersistentVolumeName(claim), VolumeAttributes: volumeAttributes(claim, o),
			}},
		},
	}
}

// volumeAttributes returns a claim's annotations, with {ordinal} filled in. The attributes decide which Listener the
// claim joins, and Stackable's operator and our own earlier releases read them letter for letter.
func volumeAttributes(claim *corev1.PersistentVolumeClaim, o Options) map[string]string {
	attributes := maps.Clone(claim.Annotations)
	if _, name := Target(attributes); NeedsOrdinal(name) {
		maps.DeleteFunc(attributes, func(key, _ string) bool { return userinput.Normalize(key) == v1alpha1.OptionListenerName })
		attributes[v1alpha1.OptionListenerName] = o.Name
	}
	return attributes
}

// SameTarget reports whether a claim's annotations lead to the class or Listener that attributes name. attributes are
// those of the claim's PersistentVolume.
func SameTarget(claim *corev1.PersistentVolumeClaim, attributes map[string]string) bool {
	class, name := Target(claim.Annotations)
	boundClass, boundName := Target(attributes)
	return class == boundClass && (name == boundName || slices.Contains(NamesForClaim(name, claim), boundName))
}

// Reclaimable reports whether a listener volume has outlived its claim and is ours to delete.
func Reclaimable(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased && pv.Annotations[provisionedBy] == v1alpha1.DriverName &&
		pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// IsListenerVolume reports whether a PersistentVolume is served by our driver.
func IsListenerVolume(pv *corev1.PersistentVolume) bool {
	return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == v1alpha1.DriverName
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

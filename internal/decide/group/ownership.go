package group

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file tells which ConfigMaps are a group's, and which of their keys. "kubectl apply" adds a user's keys to a
// ConfigMap whose name a group has taken, and those must outlast the group.

// MayUse reports whether a group may write to the ConfigMap that has the name it asks for. That may be from an earlier
// group of its name, or have lost its owner, as in a restore from backup.
func MayUse(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) bool {
	owner := metav1.GetControllerOfNoCopy(configMap)
	return configMap.Labels[v1alpha1.LabelGroup] == v1alpha1.LabelValue(g.Name) && (owner == nil || owner.Kind == explain.KindGroup)
}

// HasWritten reports whether a group, or an earlier one of its name, has written to this very ConfigMap. A user's copy
// under another name or in another namespace has the same label, and does not count.
func HasWritten(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) bool {
	return MayUse(g, configMap) && (metav1.IsControlledBy(configMap, g) || configMap.Annotations[v1alpha1.AnnotationMadeFor] == placeOf(configMap))
}

func placeOf(configMap *corev1.ConfigMap) string { return configMap.Namespace + "/" + configMap.Name }

// ownData returns the part of a ConfigMap's data that a group has written. Without a record of that, it takes the keys
// that the group would write.
func ownData(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) map[string]string {
	record, isRecorded := configMap.Annotations[v1alpha1.AnnotationGroupKeys]
	keys := strings.Split(record, ",")
	if !isRecorded && g.Spec.ConfigMap != nil {
		for typed := range g.Spec.ConfigMap.Data {
			keys = append(keys, strings.TrimSpace(typed))
		}
	}
	own := map[string]string{}
	for key, value := range configMap.Data {
		if slices.Contains(keys, key) || !isRecorded && volumecontent.IsEndpointsVariable(key) {
			own[key] = value
		}
	}
	return own
}

// HasOthersKeys reports whether a group's ConfigMap also has keys that the group has not written.
func HasOthersKeys(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) bool {
	return len(configMap.Data)+len(configMap.BinaryData) > len(ownData(g, configMap))
}

// Release takes all that is a group's out of a ConfigMap.
func Release(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) {
	for key := range ownData(g, configMap) {
		delete(configMap.Data, key)
	}
	delete(configMap.Labels, v1alpha1.LabelGroup)
	delete(configMap.Annotations, v1alpha1.AnnotationGroupKeys)
	delete(configMap.Annotations, v1alpha1.AnnotationMadeFor)
	configMap.OwnerReferences = slices.DeleteFunc(configMap.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == explain.KindGroup || ownership.IsAnchor(owner)
	})
}

// Shape replaces a group's keys in a ConfigMap with data, and leaves the rest alone. driver may be nil.
//
// The garbage collector must never take somebody else's keys. So a ConfigMap that has some gets no owner. Any other has
// the CSIDriver as a second owner, because it may get some while no controller runs. The controller deletes it itself.
func Shape(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap, data map[string]string, driver *storagev1.CSIDriver) {
	Release(g, configMap)
	if len(configMap.Data)+len(configMap.BinaryData) == 0 {
		configMap.OwnerReferences = append(configMap.OwnerReferences, metav1.OwnerReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: explain.KindGroup, Name: g.Name, UID: g.UID, Controller: new(true),
		})
		if driver != nil && driver.DeletionTimestamp == nil {
			configMap.OwnerReferences = append(configMap.OwnerReferences, ownership.Anchor(driver.UID))
		}
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	maps.Copy(configMap.Data, data)
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, v1alpha1.LabelGroup, v1alpha1.LabelValue(g.Name))
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.AnnotationMadeFor, placeOf(configMap))
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.AnnotationGroupKeys, strings.Join(slices.Sorted(maps.Keys(data)), ","))
}

// ConfigMapTaken explains that somebody else's ConfigMap has the name that a group asks for.
func ConfigMapTaken(g *v1alpha1.ListenerGroup) *explain.Problem {
	name := ConfigMapName(g)
	return explain.Broken(v1alpha1.ReasonNameConflict, explain.ConfigMap(name), "ConfigMap %q exists and does not belong to this ListenerGroup, so it is left alone", name).
		WithFix("delete it, or set another spec.configMap.name")
}

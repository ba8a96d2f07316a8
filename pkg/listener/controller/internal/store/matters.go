package store

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file says which changes to an object need a reconcile.

// matters reports whether an update needs a reconcile. It filters out the most frequent updates in a cluster: Node
// heartbeats, changes to the parts of a pod's status that trim drops, and the steps in which Kubernetes binds a claim.
func (s *Store) matters(before, after client.Object) bool {
	if Replaced(before, after) {
		return true
	}
	switch a := after.(type) {
	case *corev1.Pod:
		b := before.(*corev1.Pod)
		return metadataChanged(b, a) || a.Spec.NodeName != b.Spec.NodeName || !equality.Semantic.DeepEqual(a.Status, b.Status)
	case *corev1.PersistentVolumeClaim:
		return IsResync(before, after) || claimChanged(before.(*corev1.PersistentVolumeClaim), a)
	case *corev1.PersistentVolume:
		return IsResync(before, after) || volumeChanged(before.(*corev1.PersistentVolume), a)
	case *appsv1.StatefulSet:
		return !equality.Semantic.DeepEqual(a.Spec, before.(*appsv1.StatefulSet).Spec)
	case *corev1.Node:
		b := before.(*corev1.Node)
		return !equality.Semantic.DeepEqual(a.Status, b.Status) || s.addressAnnotationChanged(b, a)
	}
	return true
}

// IsResync reports whether an update only repeats what the cache had.
func IsResync(before, after client.Object) bool {
	return !Replaced(before, after) && before.GetResourceVersion() == after.GetResourceVersion()
}

func metadataChanged(before, after client.Object) bool {
	return !maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) ||
		!equality.Semantic.DeepEqual(before.GetOwnerReferences(), after.GetOwnerReferences())
}

// claimChanged does not count the binding of a claim to the volume that we have made for it. We find that volume by its name.
func claimChanged(before, after *corev1.PersistentVolumeClaim) bool {
	spec := before.Spec
	if spec.VolumeName == "" && after.Spec.VolumeName == volume.PersistentVolumeName(before) {
		spec.VolumeName = after.Spec.VolumeName
	}
	return metadataChanged(before, after) || !equality.Semantic.DeepEqual(spec, after.Spec)
}

// volumeChanged counts a change of phase only if the volume is or was released.
func volumeChanged(before, after *corev1.PersistentVolume) bool {
	released := func(pv *corev1.PersistentVolume) bool { return pv.Status.Phase == corev1.VolumeReleased }
	return metadataChanged(before, after) || !slices.Equal(before.Finalizers, after.Finalizers) ||
		released(before) != released(after) || !equality.Semantic.DeepEqual(before.Spec, after.Spec)
}

// Replaced reports whether an update is really a deletion and a creation, which the watch has missed.
func Replaced[T client.Object](before, after T) bool {
	return before.GetUID() != after.GetUID()
}

// SpecChanged counts a new generation.
func SpecChanged(before, after client.Object) bool {
	return Replaced(before, after) || before.GetGeneration() != after.GetGeneration()
}

func podEnded(before, after *corev1.Pod) bool {
	return Replaced(before, after) || podstate.Finished(before) != podstate.Finished(after)
}

// PodEndedOrEdited also counts a change to a pod's overrides, which are the only annotations that trim keeps.
func PodEndedOrEdited(before, after *corev1.Pod) bool {
	return podEnded(before, after) || !maps.Equal(before.Annotations, after.Annotations)
}

// PodMovedOn counts what decides about a pod's claims: where the pod is, how far it has come, and its overrides.
func PodMovedOn(before, after *corev1.Pod) bool {
	return PodEndedOrEdited(before, after) || before.Spec.NodeName != after.Spec.NodeName ||
		podstate.Started(before) != podstate.Started(after) || !before.DeletionTimestamp.Equal(after.DeletionTimestamp)
}

// Relabelled counts a change to an object's labels.
func Relabelled[T client.Object](before, after T) bool {
	return Replaced(before, after) || !maps.Equal(before.GetLabels(), after.GetLabels())
}

// PodEndedOrRelabelled also counts a change to a pod's labels.
func PodEndedOrRelabelled(before, after *corev1.Pod) bool {
	return podEnded(before, after) || Relabelled(before, after)
}

// OwnersChanged counts a change to a Listener's owners, or to what it was made for.
func OwnersChanged(before, after *v1alpha1.Listener) bool {
	return Replaced(before, after) || !equality.Semantic.DeepEqual(before.OwnerReferences, after.OwnerReferences) ||
		ownership.MadeFor(before) != ownership.MadeFor(after)
}

// SpecOrOwnersChanged counts both.
func SpecOrOwnersChanged(before, after *v1alpha1.Listener) bool {
	return SpecChanged(before, after) || OwnersChanged(before, after)
}

func (s *Store) addressAnnotationChanged(before, after *corev1.Node) bool {
	if maps.Equal(before.Annotations, after.Annotations) {
		return false
	}
	for _, class := range s.Classes.All() {
		if rule := class.Spec.NodeAddress; rule != nil {
			if key := strings.TrimSpace(rule.Annotation); before.Annotations[key] != after.Annotations[key] {
				return true
			}
		}
	}
	return false
}

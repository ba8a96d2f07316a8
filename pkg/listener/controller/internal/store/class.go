package store

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the ListenerClass of a Listener or volume.

// Class returns a ListenerClass, or explains its absence.
func (s *Store) Class(name string) (*v1alpha1.ListenerClass, *explain.Problem) {
	if class := s.Classes.Get("", name); class != nil {
		return class, nil
	}
	return nil, exposure.ClassNotFound(name, s.Classes.Informer.GetIndexer().ListKeys())
}

// ClassOf returns the class that a Listener names, or nil.
func (s *Store) ClassOf(l *v1alpha1.Listener) *v1alpha1.ListenerClass {
	return s.Classes.Get("", exposure.ClassName(l))
}

// OverridesOf returns the overrides that decide a claim's class or Listener.
func (s *Store) OverridesOf(claim *corev1.PersistentVolumeClaim) volume.Overrides {
	return volume.OverridesOfClaim(claim, s.PodsBehind(claim))
}

// ClassOfClaim returns the class that a claim with a PersistentVolume leads to with its overrides, or nil.
func (s *Store) ClassOfClaim(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, overrides volume.Overrides) *v1alpha1.ListenerClass {
	className, name := overrides.Target(volume.Target(pv.Spec.CSI.VolumeAttributes))
	class, _ := s.ClassOfTarget(claim.Namespace, className, name)
	return class
}

// ClassOfTarget returns the class of a volume that names a class or a Listener. It is nil if the volume names neither.
func (s *Store) ClassOfTarget(namespace, class, name string) (*v1alpha1.ListenerClass, *explain.Problem) {
	if class == "" && name == "" {
		return nil, nil
	}
	if name == "" {
		return s.Class(class)
	}
	l := s.Listeners.Get(namespace, name)
	if l == nil {
		return nil, volume.ListenerNotFound(namespace, name)
	}
	found, problem := s.Class(exposure.ClassName(l))
	return found, problem.OfListener(name)
}

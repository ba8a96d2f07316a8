package controller

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the ListenerClass of a Listener or volume.

// class returns a ListenerClass, or explains its absence.
func (s *store) class(name string) (*v1alpha1.ListenerClass, *explain.Problem) {
	if class := s.classes.get("", name); class != nil {
		return class, nil
	}
	return nil, exposure.ClassNotFound(name, s.classes.informer.GetIndexer().ListKeys())
}

// overridesOf returns the overrides that decide a claim's class or Listener.
func (s *store) overridesOf(claim *corev1.PersistentVolumeClaim) volume.Overrides {
	return volume.OverridesOfClaim(claim, s.podsBehind(claim))
}

// classOfClaim returns the class that a claim with a PersistentVolume leads to with its overrides, or nil.
func (s *store) classOfClaim(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, overrides volume.Overrides) *v1alpha1.ListenerClass {
	className, name := overrides.Target(volume.Target(pv.Spec.CSI.VolumeAttributes))
	class, _ := s.classOfTarget(claim.Namespace, className, name)
	return class
}

// classOfTarget returns the class of a volume that names a class or a Listener. It is nil if the volume names neither.
func (s *store) classOfTarget(namespace, class, name string) (*v1alpha1.ListenerClass, *explain.Problem) {
	if class == "" && name == "" {
		return nil, nil
	}
	if name == "" {
		return s.class(class)
	}
	l := s.listeners.get(namespace, name)
	if l == nil {
		return nil, volume.ListenerNotFound(namespace, name)
	}
	found, problem := s.class(exposure.ClassName(l))
	return found, problem.OfListener(name)
}

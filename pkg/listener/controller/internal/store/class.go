package store

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the ListenerClass of a Listener or volume. A class that a namespace may not use is never found for it, so
// such a class shapes nothing there.

// Class returns a ListenerClass, or explains why a namespace cannot use it.
func (s *Store) Class(namespace, name string) (*v1alpha1.ListenerClass, *explain.Problem) {
	if class := s.usableClass(namespace, name); class != nil {
		return class, nil
	}
	// The class may have appeared since that look. Its event then leads to another reconcile.
	return nil, cmp.Or(exposure.ExplainClass(name, s.Classes.All(), s.Namespace(namespace)), exposure.ClassMissing(name))
}

// CheckNamespace explains why a namespace may not use a class. It returns nil if it may, or if the class does not exist.
func (s *Store) CheckNamespace(namespace, name string) *explain.Problem {
	if class := s.Classes.Get("", name); class != nil {
		return exposure.CheckNamespace(class, s.Namespace(namespace))
	}
	return nil
}

func (s *Store) usableClass(namespace, name string) *v1alpha1.ListenerClass {
	if class := s.Classes.Get("", name); class != nil && exposure.CheckNamespace(class, s.Namespace(namespace)) == nil {
		return class
	}
	return nil
}

// Namespace returns a namespace. It has only its name if the cache does not show it yet.
func (s *Store) Namespace(name string) *corev1.Namespace {
	if namespace := s.Namespaces.Get("", name); namespace != nil {
		return namespace
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// ClassOf returns the class that a Listener names, or nil.
func (s *Store) ClassOf(l *v1alpha1.Listener) *v1alpha1.ListenerClass {
	return s.usableClass(l.Namespace, exposure.ClassName(l))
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
		return s.Class(namespace, class)
	}
	l := s.Listeners.Get(namespace, name)
	if l == nil {
		return nil, volume.ListenerNotFound(namespace, name)
	}
	found, problem := s.Class(namespace, exposure.ClassName(l))
	return found, problem.OfListener(name)
}

package exposure

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file says which classes a namespace can use. Every namespace has a label with its name, so one without labels stands for
// a namespace that could not be read. It may use only the classes that are for all.

// CheckNamespace explains why a namespace may not use a class, or returns nil.
func CheckNamespace(class *v1alpha1.ListenerClass, namespace *corev1.Namespace) *explain.Problem {
	if class.Spec.AllowedNamespaces == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(class.Spec.AllowedNamespaces)
	switch place := explain.Class(class.Name); {
	case err != nil:
		return explain.Broken(v1alpha1.ReasonClassNotAllowed, place, "no namespace may use ListenerClass %q, because its allowedNamespaces is not valid: %v", class.Name, err).
			WithFix("ask an administrator to correct it; the operators are In, NotIn, Exists and DoesNotExist")
	case len(namespace.Labels) == 0:
		return explain.Waiting(v1alpha1.ReasonClassNotAllowed, place, "ListenerClass %q is only for some namespaces, and the labels of %q are not known yet", class.Name, namespace.Name).
			WithFix(CheckController)
	case !selector.Matches(labels.Set(namespace.Labels)):
		return explain.Broken(v1alpha1.ReasonClassNotAllowed, place, "namespace %q may not use ListenerClass %q", namespace.Name, class.Name).
			WithFix("choose another class, or ask an administrator to have its allowedNamespaces select this namespace")
	}
	return nil
}

// ExplainClass says why a namespace cannot use the class with a name, and which classes it can. It returns nil if it can use that one.
func ExplainClass(name string, all []*v1alpha1.ListenerClass, namespace *corev1.Namespace) *explain.Problem {
	p := ClassMissing(name)
	var usable []string
	for _, class := range all {
		refusal := CheckNamespace(class, namespace)
		if class.Name == name {
			p = refusal
		}
		if refusal == nil {
			usable = append(usable, class.Name)
		}
	}
	slices.Sort(usable)
	switch {
	case p == nil:
	case len(all) == 0:
		p.Cause, p.Fix = p.Cause+"; the cluster has none", "create one, or install with a preset"
	case len(usable) == len(all):
		p.Cause += "; the cluster has " + explain.List(usable)
	default:
		p.Cause += "; the cluster has " + explain.List(usable) + " for this namespace"
	}
	return p
}

// ClassMissing explains a class that does not exist, for a caller who cannot tell which do.
func ClassMissing(name string) *explain.Problem {
	if name == "" {
		return explain.Broken(v1alpha1.ReasonClassNotFound, explain.Class(""), "spec.className is not set").WithFix("set it")
	}
	return explain.Broken(v1alpha1.ReasonClassNotFound, explain.Class(fmt.Sprintf("%.253s", name)), "ListenerClass %.253q does not exist", name).
		WithFix("correct the name, or create the class")
}

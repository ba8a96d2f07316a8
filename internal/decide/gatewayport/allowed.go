package gatewayport

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// exclusion says why a listener's allowedRoutes exclude a route. It returns "" if they may admit it.
func exclusion(gateway *gatewayv1.Gateway, l gatewayv1.Listener, route Route) string {
	kind := gatewayv1.Kind(route.Rule.Protocol + "Route")
	if !allowsKind(l, kind) {
		return fmt.Sprintf("has no %s in allowedRoutes.kinds", kind)
	}
	if !mayAllowNamespace(gateway, l, route.Namespace) {
		return fmt.Sprintf("leaves out namespace %q in allowedRoutes.namespaces", route.Namespace)
	}
	return ""
}

func allowsKind(l gatewayv1.Listener, kind gatewayv1.Kind) bool {
	if l.AllowedRoutes == nil || len(l.AllowedRoutes.Kinds) == 0 {
		return true
	}
	return slices.ContainsFunc(l.AllowedRoutes.Kinds, func(allowed gatewayv1.RouteGroupKind) bool {
		return allowed.Kind == kind && ptr.Deref(allowed.Group, gatewayv1.GroupName) == gatewayv1.GroupName
	})
}

// namespaces is a listener's allowedRoutes.namespaces, with the defaults filled in.
type namespaces struct {
	From     gatewayv1.FromNamespaces
	Selector *metav1.LabelSelector
}

func allowedNamespaces(l gatewayv1.Listener) namespaces {
	if l.AllowedRoutes == nil || l.AllowedRoutes.Namespaces == nil {
		return namespaces{From: gatewayv1.NamespacesFromSame}
	}
	allowed := l.AllowedRoutes.Namespaces
	return namespaces{From: ptr.Deref(allowed.From, gatewayv1.NamespacesFromSame), Selector: allowed.Selector}
}

// mayAllowNamespace reports whether a listener may admit routes from a namespace. It is given only the name,
// and not the labels. Kubernetes also puts the name in a label, so a selector's requirements on that
// label are checked. All other requirements are assumed to be met.
func mayAllowNamespace(gateway *gatewayv1.Gateway, l gatewayv1.Listener, namespace string) bool {
	switch allowedNamespaces(l).From {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return namespace == gateway.Namespace
	case gatewayv1.NamespacesFromSelector:
		requirements, valid := selectorOf(l)
		return valid && !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
			return r.Key() == corev1.LabelMetadataName && !r.Matches(labels.Set{corev1.LabelMetadataName: namespace})
		})
	default:
		return false
	}
}

// needsNamespaceLabels reports whether a listener chooses namespaces by more than their names.
func needsNamespaceLabels(l gatewayv1.Listener) bool {
	requirements, _ := selectorOf(l)
	return allowedNamespaces(l).From == gatewayv1.NamespacesFromSelector &&
		slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName })
}

// selectorOf returns what a listener's selector requires of a namespace. A missing or malformed one selects none.
func selectorOf(l gatewayv1.Listener) (requirements labels.Requirements, valid bool) {
	selector, err := metav1.LabelSelectorAsSelector(allowedNamespaces(l).Selector)
	if err != nil {
		return nil, false
	}
	return selector.Requirements()
}

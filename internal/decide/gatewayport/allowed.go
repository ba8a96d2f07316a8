package gatewayport

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// exclusion says why a listener's allowedRoutes exclude a route. It returns "" if they admit it.
func exclusion(gateway *gatewayv1.Gateway, l gatewayv1.Listener, route Route) string {
	kind := gatewayv1.Kind(route.Rule.Protocol + "Route")
	if !allowsKind(l, kind) {
		return fmt.Sprintf("has no %s in allowedRoutes.kinds", kind)
	}
	if !allowsNamespace(gateway, l, route) {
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

// allowsNamespace reports whether a listener admits routes from a namespace. A missing or malformed selector selects none.
func allowsNamespace(gateway *gatewayv1.Gateway, l gatewayv1.Listener, route Route) bool {
	allowed := ptr.Deref(ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{}).Namespaces, gatewayv1.RouteNamespaces{})
	switch ptr.Deref(allowed.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return route.Namespace == gateway.Namespace
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
		return err == nil && selector.Matches(labels.Set(route.NamespaceLabels))
	default:
		return false
	}
}

package address

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// GatewayPort returns the port on which gateway serves a route for host.
func GatewayPort(gateway *gatewayv1.Gateway, rule *v1alpha1.Gateway, host string) (int32, error) {
	var seen []string
	for _, l := range gateway.Spec.Listeners {
		pattern := string(ptr.Deref(l.Hostname, "*"))
		seen = append(seen, fmt.Sprintf("%s (%s, %s)", l.Name, l.Protocol, pattern))
		suffix, wildcard := strings.CutPrefix(pattern, "*")
		named := rule.ParentRef.SectionName == "" || rule.ParentRef.SectionName == string(l.Name)
		speaks := string(l.Protocol) == string(rule.Protocol) ||
			rule.Protocol == v1alpha1.GatewayProtocolHTTP && l.Protocol == gatewayv1.HTTPSProtocolType
		if named && speaks && (pattern == host || wildcard && strings.HasSuffix(host, suffix)) {
			return l.Port, nil
		}
	}
	wanted := "listener"
	if rule.ParentRef.SectionName != "" {
		wanted = fmt.Sprintf("listener %q", rule.ParentRef.SectionName)
	}
	return 0, fmt.Errorf("it has no %s for %s to %s, only %s", wanted, rule.Protocol, host, strings.Join(seen, ", "))
}

// Accepted reports whether gateway has accepted this generation of a route. It fails if it has refused it.
func Accepted(gateway *gatewayv1.Gateway, route metav1.Object, status gatewayv1.RouteStatus) (bool, error) {
	for _, parent := range status.Parents {
		namespace := ptr.Deref(parent.ParentRef.Namespace, gatewayv1.Namespace(route.GetNamespace()))
		if string(parent.ParentRef.Name) != gateway.Name || string(namespace) != gateway.Namespace {
			continue
		}
		c := meta.FindStatusCondition(parent.Conditions, string(gatewayv1.RouteConditionAccepted))
		switch {
		case c == nil || c.ObservedGeneration != 0 && c.ObservedGeneration < route.GetGeneration():
		case c.Status == metav1.ConditionTrue:
			return true, nil
		case c.Status == metav1.ConditionFalse:
			return false, fmt.Errorf("the Gateway says %s", strings.TrimSuffix(fmt.Sprintf("%s: %.300s", c.Reason, c.Message), ": "))
		}
	}
	return false, nil
}

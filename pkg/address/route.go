package address

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/route"
)

// OfRoute returns the hosts that routers have admitted, from every shard.
// It fails if no router has admitted the Route and one has rejected it.
func OfRoute(status route.Status) ([]string, error) {
	var hosts []string
	var rejection error
	for _, shard := range status.Ingress {
		for _, c := range shard.Conditions {
			switch {
			case c.Type != route.Admitted:
			case c.Status == metav1.ConditionFalse:
				rejection = cmp.Or(rejection, fmt.Errorf("router %q says %s: %.300s", shard.RouterName, c.Reason, c.Message))
			case c.Status != metav1.ConditionTrue || shard.Host == "" || slices.Contains(hosts, shard.Host):
			case Valid(shard.Host):
				hosts = append(hosts, shard.Host)
			default:
				rejection = cmp.Or(rejection, usable(shard.Host, nil))
			}
		}
	}
	if len(hosts) == 0 {
		return nil, rejection
	}
	return hosts, nil
}

// Accepted reports whether gateway has accepted the current generation of a route. It returns an error if the Gateway
// has refused the route.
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

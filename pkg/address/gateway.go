package address

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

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

package address

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

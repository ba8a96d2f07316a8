package address

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/route"
)

func TestOfRoute(t *testing.T) {
	shard := func(host, admitted string) string {
		return fmt.Sprintf(`{host: %q, routerName: edge, conditions: [{type: Admitted, status: %q, reason: HostAlreadyClaimed, message: taken}]},`, host, admitted)
	}
	for _, row := range []struct{ name, ingress, want, wantError string }{
		{name: "no answer"},
		{name: "undecided", ingress: shard("a.example", "Unknown")},
		{name: "another condition", ingress: `{host: a.example, conditions: [{type: UnservableInFutureVersions, status: "True"}]}`},
		{name: "admitted, but the host is lost", ingress: shard("", "True")},
		{name: "every shard, once", ingress: shard("b.example", "True") + shard("a.example", "True") + shard("b.example", "True"), want: "b.example a.example"},
		{name: "one shard of two", ingress: shard("a.example", "False") + shard("b.example", "True"), want: "b.example"},
		{name: "rejected", ingress: shard("a.example", "False"), wantError: `router "edge" says HostAlreadyClaimed: taken`},
		{name: "malformed", ingress: shard("../x", "True"), wantError: `"../x" is neither`},
	} {
		t.Run(row.name, func(t *testing.T) {
			got, err := OfRoute(*parse[route.Status](t, "ingress: ["+row.ingress+"]"))
			assert.Equal(t, row.want, strings.Join(got, " "))
			assertError(t, row.wantError, err)
		})
	}
}

func TestAccepted(t *testing.T) {
	const edge = "metadata: {name: edge, namespace: infra}"
	const ours = "name: edge, namespace: infra"
	for _, row := range []struct {
		name, parent, condition string
		want                    bool
		wantError               string
	}{
		{name: "accepted", parent: ours, condition: `status: "True", observedGeneration: 2`, want: true},
		{name: "by a controller that gives no generation", parent: ours, condition: `status: "True"`, want: true},
		{name: "an earlier generation", parent: ours, condition: `status: "True", observedGeneration: 1`},
		{name: "undecided", parent: ours, condition: `status: Unknown`},
		{name: "by another Gateway", parent: "name: other, namespace: infra", condition: `status: "True"`},
		{name: "by a namesake in the route's namespace", parent: "name: edge", condition: `status: "True"`},
		{name: "refused", parent: ours, condition: `status: "False", reason: NotAllowedByListeners`, wantError: "NotAllowedByListeners"},
	} {
		t.Run(row.name, func(t *testing.T) {
			status := parse[gatewayv1.RouteStatus](t, "parents: [{parentRef: {"+row.parent+"}, conditions: [{type: Accepted, "+row.condition+"}]}]")
			got, err := Accepted(parse[gatewayv1.Gateway](t, edge), &metav1.ObjectMeta{Namespace: "db", Generation: 2}, *status)
			assert.Equal(t, row.want, got)
			assertError(t, row.wantError, err)
		})
	}
}

package address

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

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

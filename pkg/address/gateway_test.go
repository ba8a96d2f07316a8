package address

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const edge = `metadata: {name: edge, namespace: infra}, spec: {listeners: [
	{name: exact, protocol: TLS, port: 7443, hostname: one.example},
	{name: wild, protocol: TLS, port: 8443, hostname: "*.edge.example"},
	{name: secure, protocol: HTTPS, port: 443, hostname: "*.edge.example"},
	{name: web, protocol: HTTP, port: 80}]}`

func TestGatewayPort(t *testing.T) {
	for _, row := range []struct {
		rule, host string
		want       int32
		wantError  string
	}{
		{rule: "protocol: TLS", host: "one.example", want: 7443},
		{rule: "protocol: TLS", host: "pod.db.edge.example", want: 8443},
		{rule: "protocol: HTTP", host: "pod.db.edge.example", want: 443},
		{rule: "protocol: HTTP", host: "other.example", want: 80},
		{rule: "protocol: HTTP, parentRef: {sectionName: web}", host: "pod.db.edge.example", want: 80},
		{rule: "protocol: TLS", host: "edge.example", wantError: "no listener for TLS to edge.example, only exact (TLS, one.example), wild"},
		{rule: "protocol: TLS", host: "someone.example", wantError: "no listener"},
		{rule: "protocol: TLS, parentRef: {sectionName: web}", host: "one.example", wantError: `no listener "web" for TLS`},
	} {
		t.Run(row.rule+" to "+row.host, func(t *testing.T) {
			got, err := GatewayPort(parse[gatewayv1.Gateway](t, edge), parse[v1alpha1.Gateway](t, row.rule), row.host)
			assert.Equal(t, row.want, got)
			assertError(t, row.wantError, err)
		})
	}
}

func TestAccepted(t *testing.T) {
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

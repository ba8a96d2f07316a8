package gatewayport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const edge = `metadata: {name: edge, namespace: infra}, spec: {listeners: [
	{name: exact, protocol: TLS, port: 7443, hostname: one.example},
	{name: wild, protocol: TLS, port: 8443, hostname: "*.edge.example"},
	{name: secure, protocol: HTTPS, port: 443, hostname: "*.edge.example"},
	{name: web, protocol: HTTP, port: 80}]}`

func TestListenerMustFitTheProtocolHostAndSection(t *testing.T) {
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
			route := Route{Rule: fixture.Parse[v1alpha1.Gateway](t, row.rule), Namespace: "infra", Host: row.host}
			got, err := Choose(fixture.Parse[gatewayv1.Gateway](t, edge), route)
			assert.Equal(t, row.want, got.Port)
			if row.wantError == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, row.wantError)
			}
		})
	}
}

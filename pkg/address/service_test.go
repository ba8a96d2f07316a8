package address

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestInCluster(t *testing.T) {
	for _, row := range []struct {
		prefer    v1alpha1.PreferredAddressType
		ips, want string
	}{
		{"HostnameConservative", "10.96.0.1", "web.db.svc.k8s.example"},
		{"Hostname", "10.96.0.1", "web.db.svc.k8s.example"},
		{"IP", `10.96.0.1, "fd00::1"`, "10.96.0.1 fd00::1"},
		{"IP", "None", "web.db.svc.k8s.example"},
	} {
		service := parse[corev1.Service](t, "metadata: {name: web, namespace: db}, spec: {clusterIPs: ["+row.ips+"]}")
		assert.Equal(t, strings.Fields(row.want), InCluster(service, &v1alpha1.ListenerClassSpec{PreferredAddressType: row.prefer}, "k8s.example"), row)
	}
}

func TestOfLoadBalancer(t *testing.T) {
	const mixed = `{ip: 192.0.2.1, hostname: a.example}, {ip: 192.0.2.2}, {hostname: c.example}`
	for _, row := range []struct{ name, class, ingress, want, wantError string }{
		{name: "pending"},
		{name: "an empty entry is pending too", ingress: "{}"},
		{name: "host names by default", class: "preferredAddressType: HostnameConservative", ingress: mixed, want: "a.example 192.0.2.2 c.example"},
		{name: "IPs by choice", class: "preferredAddressType: IP", ingress: mixed, want: "192.0.2.1 192.0.2.2 c.example"},
		{name: "one family of two", ingress: `{ip: "2001:db8::1"}, {ip: 192.0.2.1}`, want: "192.0.2.1"},
		{name: "only the other family", ingress: `{ip: "2001:db8::1"}`, wantError: "does not serve"},
		{name: "a proxy serves either", ingress: `{ip: "2001:db8::1", ipMode: Proxy}`, want: "2001:db8::1"},
		{name: "a malformed name beside an IP", ingress: `{ip: 192.0.2.1, hostname: $(x)}`, want: "192.0.2.1"},
		{name: "only a malformed name", ingress: `{hostname: a/b}`, wantError: `"a/b" is neither`},
	} {
		t.Run(row.name, func(t *testing.T) {
			service := parse[corev1.Service](t, "spec: {ipFamilies: [IPv4]}, status: {loadBalancer: {ingress: ["+row.ingress+"]}}")
			got, err := OfLoadBalancer(service, parse[v1alpha1.ListenerClassSpec](t, row.class))
			assert.Equal(t, row.want, strings.Join(got, " "))
			assertError(t, row.wantError, err)
		})
	}
}

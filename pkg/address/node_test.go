package address

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestOfNode(t *testing.T) {
	const (
		name     = `{type: Hostname, address: node-a},`
		internal = `{type: InternalIP, address: 10.0.0.1}, {type: InternalIP, address: "fd00::1"},`
		external = `{type: ExternalIP, address: 192.0.2.1}, {type: ExternalIP, address: 192.0.2.2},`
		dns      = `{type: InternalDNS, address: a.internal}, {type: ExternalDNS, address: a.example.com},`
		all      = dns + name + internal + external
	)
	for _, row := range []struct{ name, class, addresses, annotation, families, want, wantError string }{
		{name: "the first external IP", addresses: all, want: "192.0.2.1"},
		{name: "conservative means IP", class: "preferredAddressType: HostnameConservative", addresses: all, want: "192.0.2.1"},
		{name: "else the first internal IP", addresses: name + internal, want: "10.0.0.1"},
		{name: "else the host name", class: "preferredAddressType: IP", addresses: name, want: "node-a"},
		{name: "a host name by choice", class: "preferredAddressType: Hostname", addresses: all, want: "node-a"},
		{name: "which falls back to an IP", class: "preferredAddressType: Hostname", addresses: dns + internal, want: "10.0.0.1"},
		{name: "nothing", addresses: dns, wantError: "no address of type ExternalIP or InternalIP or Hostname"},
		{name: "malformed", addresses: `{type: Hostname, address: ../x}`, wantError: `"../x" is neither`},

		{name: "types in order", class: "nodeAddress: {types: [ExternalDNS, ExternalIP]}", addresses: all, want: "a.example.com"},
		{name: "the next type", class: "nodeAddress: {types: [ExternalIP, InternalDNS]}", addresses: dns + internal, want: "a.internal"},
		{name: "no other type", class: "nodeAddress: {types: [ExternalDNS]}", addresses: internal, wantError: "no address of type ExternalDNS"},
		{name: "the annotation first", class: "nodeAddress: {annotation: public, types: [ExternalIP]}", annotation: " 203.0.113.1, ", addresses: all, want: "203.0.113.1"},
		{name: "no annotation", class: "nodeAddress: {annotation: public}", addresses: all, want: "192.0.2.1"},
		{name: "a bad annotation does not fall back", class: "nodeAddress: {annotation: public}", annotation: "203.0.113.1/24", addresses: all, wantError: "annotation public"},

		{name: "an IPv6 Service", families: "IPv6", addresses: all, want: "fd00::1"},
		{name: "a dual-stack Service", families: "IPv6, IPv4", addresses: all, want: "192.0.2.1"},
		{name: "a dual-stack annotation", families: "IPv6", class: "nodeAddress: {annotation: public}", annotation: "203.0.113.1,2001:db8::1", want: "2001:db8::1"},
		{name: "no IP of the Service's family", families: "IPv6", addresses: external, wantError: "192.0.2.1 is IPv4, which the Service does not serve"},
	} {
		t.Run(row.name, func(t *testing.T) {
			node := parse[corev1.Node](t, "status: {addresses: ["+row.addresses+"]}")
			if row.annotation != "" {
				node.Annotations = map[string]string{"public": row.annotation}
			}
			got, err := OfNode(node, parse[v1alpha1.ListenerClassSpec](t, row.class), parse[corev1.Service](t, "spec: {ipFamilies: ["+row.families+"]}"))
			assert.Equal(t, row.want, got)
			assertError(t, row.wantError, err)
		})
	}
}

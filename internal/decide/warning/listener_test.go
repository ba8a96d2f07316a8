package warning

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// assertOne checks that there is only the warning in want, or none if want is empty.
func assertOne(t *testing.T, want string, got []*explain.Problem) {
	t.Helper()
	if want == "" {
		require.Empty(t, got)
		return
	}
	require.Len(t, got, 1)
	fixture.AssertProblem(t, want, got[0])
}

func publicClass(t *testing.T, spec string) *v1alpha1.ListenerClass {
	t.Helper()
	return fixture.Parse[v1alpha1.ListenerClass](t, "metadata: {name: public}, spec: {"+spec+"}")
}

func TestUnfilledVariables(t *testing.T) {
	for name, row := range map[string]struct{ class, listener, want string }{
		"in an annotation":    {class: "serviceAnnotations: {a: '{pod}.example'}", want: `SettingIgnored: {pod} in serviceAnnotations of ListenerClass "public"`},
		"as people type it":   {class: "serviceAnnotations: {a: '{ Node }'}", want: "SettingIgnored: { Node } in"},
		"in a class override": {class: "serviceOverrides: {metadata: {labels: {a: '{ordinal}'}}}", want: "SettingIgnored: {ordinal} in serviceOverrides"},
		"in a later override": {listener: "objectOverrides: [{kind: Route}, {kind: '{namespace}'}]", want: "SettingIgnored: {namespace} in objectOverrides"},
		"in a template":       {class: "serviceAnnotationTemplates: {a: '{pod}'}, advertisedHost: '{listener}.example'"},
		"other braces":        {class: `serviceAnnotations: {a: '{"pod": 1}', b: '{zone}'}`},
	} {
		t.Run(name, func(t *testing.T) {
			assertOne(t, row.want, UnfilledVariables(fixture.Parse[v1alpha1.Listener](t, "spec: {"+row.listener+"}"), publicClass(t, row.class)))
		})
	}
}

func TestUnmetPreference(t *testing.T) {
	type addresses = []v1alpha1.IngressAddress
	ip := v1alpha1.IngressAddress{Address: "192.0.2.4", AddressType: v1alpha1.AddressTypeIP}
	host := v1alpha1.IngressAddress{Address: "db.example", AddressType: v1alpha1.AddressTypeHostname}
	for name, row := range map[string]struct {
		preferred string
		addresses addresses
		want      string
	}{
		"only an IP":     {"Hostname", addresses{ip}, "SettingIgnored: there is only 192.0.2.4"},
		"only a name":    {"IP", addresses{host}, "SettingIgnored: there is only db.example"},
		"both":           {"IP", addresses{host, ip}, ""},
		"no address yet": {"IP", nil, ""},
		"the default":    {"HostnameConservative", addresses{ip}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertProblem(t, row.want, UnmetPreference(publicClass(t, "preferredAddressType: "+row.preferred), row.addresses))
		})
	}
}

func TestUnusedAdvertisedPort(t *testing.T) {
	l := fixture.Parse[v1alpha1.Listener](t, "spec: {ports: [{name: http, port: 80}, {name: rpc, port: 81}]}")
	for name, row := range map[string]struct{ advertised, want string }{
		"a mistyped name":            {"htpp: 1, rpc: 2", `SettingIgnored: names the port "htpp", and the Listener has http, rpc`},
		"only some of the ports":     {"http: 1", ""},
		"a name in capitals":         {"HTTP: 1", ""},
		"a name for other Listeners": {"http: 1, rpc: 2, admin: 3", ""},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertProblem(t, row.want, UnusedAdvertisedPort(l, publicClass(t, "advertisedPorts: {"+row.advertised+"}")))
		})
	}
}

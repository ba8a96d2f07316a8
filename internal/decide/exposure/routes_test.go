package exposure

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const routeClass = "serviceType: OpenShiftRoute,"

func gatewayClass(protocol string) string {
	return clusterIPClass + "gateway: {parentRef: {name: edge, namespace: infra, sectionName: main}, host: '{listener}.{namespace}.example', protocol: " + protocol + "},"
}

func TestRoute(t *testing.T) {
	const passthrough, subdomain = "tls: {termination: passthrough},", "subdomain: web-db,"
	for class, want := range map[string]string{
		routeClass:                                                      passthrough + subdomain,
		clusterIPClass + "openshiftRoute: {}":                           passthrough + subdomain,
		clusterIPClass + "openshiftRoute: {tls: None}":                  subdomain,
		clusterIPClass + "openshiftRoute: {host: '{listener}.example'}": passthrough + "host: web.example,",
	} {
		t.Run(class, func(t *testing.T) {
			l := web(t, httpPort)
			l.Labels = map[string]string{"router": "internal"}
			m, problem := expose(t, class, l).openShiftRoute(liveService(t, "ClusterIP"))
			require.Nil(t, problem)
			fixture.AssertFields(t, "apiVersion: route.openshift.io/v1, kind: Route", m.TypeMeta)
			fixture.AssertFields(t, want+"to: {kind: Service, name: web}, port: {targetPort: http}", m.Spec)

			service, _ := newService(t, class, l)
			if m.Spec.Host != "" {
				service.Metadata.WithAnnotations(map[string]string{annotationClassHost: "true"})
			}
			assert.Equal(t, service.Metadata, m.Metadata, "the same name, labels and owner")
		})
	}
}

// The subdomain is the first label of the host that OpenShift would generate, unless that passes 63 characters.
func TestRouteWithALongName(t *testing.T) {
	for length, shortened := range map[int]bool{60: false, 61: true} {
		l, service := web(t, httpPort), liveService(t, "ClusterIP")
		l.Name = strings.Repeat("x", length)
		service.Name = l.Name
		m, problem := expose(t, routeClass, l).openShiftRoute(service)
		require.Nil(t, problem)
		assert.Empty(t, validation.IsDNS1123Label(m.Spec.Subdomain))
		assert.Equal(t, shortened, m.Spec.Subdomain != l.Name+"-db", "%q", m.Spec.Subdomain)
	}
}

func TestRoutedPort(t *testing.T) {
	const two = "{name: http, port: 80}, {name: rpc, port: 90}"
	for _, row := range []struct{ wanted, ports, want, problem string }{
		{wanted: "RPC", ports: two, want: "rpc"},
		{ports: "{name: dns, port: 53, protocol: UDP}, {name: rpc, port: 90}", want: "rpc"},
		{ports: two, problem: "InvalidPorts: the Listener has http/TCP, rpc/TCP"},
		{wanted: "https", ports: two, problem: `InvalidPorts: "https", and the Listener has http/TCP, rpc/TCP`},
		{wanted: "dns", ports: "{name: dns, port: 53, protocol: UDP}", problem: "InvalidPorts: has dns/UDP"},
		{problem: "InvalidPorts: no ports"},
	} {
		for _, rule := range []string{"openshiftRoute", "gateway"} {
			e, problem := tryExpose(t, clusterIPClass+rule+": {host: a.example, port: '"+row.wanted+"'}", web(t, "ports: ["+row.ports+"]"))
			if fixture.AssertProblem(t, row.problem, problem); problem == nil {
				assert.Equal(t, row.want, e.routed.port.Name)
			}
		}
	}
}

func TestGatewayRoutes(t *testing.T) {
	const spec = `parentRefs: [{name: edge, namespace: infra, sectionName: main}], hostnames: [web.db.example], rules: [{backendRefs: [{name: web, port: 80}]}]`
	plan, problem := expose(t, gatewayClass("TLS"), web(t, httpPort)).Route(Observed{})
	require.Nil(t, problem)
	tls := plan.Manifest.(*manifest.Of[gatewayv1.TLSRouteSpec])
	fixture.AssertFields(t, "apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute", tls.TypeMeta)
	fixture.AssertFields(t, spec, tls.Spec)

	plan, problem = expose(t, gatewayClass("HTTP"), web(t, httpPort)).Route(Observed{})
	require.Nil(t, problem)
	http := plan.Manifest.(*manifest.Of[gatewayv1.HTTPRouteSpec])
	fixture.AssertFields(t, "apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute", http.TypeMeta)
	fixture.AssertFields(t, spec, http.Spec)

	local := expose(t, clusterIPClass+"gateway: {parentRef: {name: edge}, host: a.example}", web(t, httpPort))
	assert.Equal(t, "db/edge", local.Parent().String())
}

// Hosts end up in certificates, so only a class decides them.
func TestOverridesOfRoutes(t *testing.T) {
	overridden := func(class, kind, spec string) *Exposure {
		return expose(t, class, web(t, httpPort+"objectOverrides: [{"+kind+", metadata: {name: web, namespace: db, annotations: {a: b}}, spec: {"+spec+"}}]"))
	}
	const openshift, tlsRoute = "apiVersion: route.openshift.io/v1, kind: Route", "apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute"

	m, problem := overridden(routeClass, openshift, "tls: {insecureEdgeTerminationPolicy: Redirect}").openShiftRoute(liveService(t, "ClusterIP"))
	require.Nil(t, problem)
	assert.Equal(t, map[string]string{"a": "b"}, m.Metadata.Annotations)
	fixture.AssertFields(t, "termination: passthrough, insecureEdgeTerminationPolicy: Redirect", m.Spec.TLS)
	for _, spec := range []string{
		"host: bank.example", "subdomain: bank", "wildcardPolicy: Subdomain", "to: {name: other}", "port: {targetPort: 22}", "alternateBackends: [{name: other}]",
	} {
		_, problem := overridden(routeClass, openshift, spec).openShiftRoute(liveService(t, "ClusterIP"))
		fixture.AssertProblem(t, "InvalidOverrides: may not set a Route's", problem)
	}
	_, problem = overridden(routeClass, openshift, "Host: bank.example").openShiftRoute(liveService(t, "ClusterIP"))
	fixture.AssertProblem(t, `InvalidOverrides: unknown field "spec.Host"`, problem)

	plan, problem := overridden(gatewayClass("TLS"), tlsRoute, "").Route(Observed{})
	require.Nil(t, problem)
	_, metadata := plan.Manifest.Meta()
	assert.Equal(t, map[string]string{"a": "b"}, metadata.Annotations)
	for _, spec := range []string{"hostnames: [bank.example]", "hostnames: []", "parentRefs: [{name: other}]", "rules: [{backendRefs: [{name: other}]}]"} {
		_, problem := overridden(gatewayClass("TLS"), tlsRoute, spec).Route(Observed{})
		fixture.AssertProblem(t, "InvalidOverrides: may set only the metadata", problem)
	}
}

// With this mark, the controller would replace a Route for as long as a webhook gave each new one a host.
func TestOverrideCannotMarkAHostAsTheClasses(t *testing.T) {
	l := web(t, httpPort+"objectOverrides: [{apiVersion: route.openshift.io/v1, kind: Route, "+
		"metadata: {name: web, namespace: db, annotations: {a: b, "+annotationClassHost+": 'true'}}}]")
	m, problem := expose(t, routeClass, l).openShiftRoute(liveService(t, "ClusterIP"))
	require.Nil(t, problem)
	assert.Equal(t, map[string]string{"a": "b"}, m.Metadata.Annotations)
}

func TestAddressesOfRoutes(t *testing.T) {
	answer := func(spec, admitted string) Observed {
		return Observed{Route: fixture.Parse[route.Route](t, "spec: {"+spec+"}, status: {ingress: [{host: web.apps.example, conditions: [{type: Admitted, reason: Taken, status: '"+admitted+"'}]}]}")}
	}
	edge := fixture.Parse[gatewayv1.Gateway](t, "metadata: {name: edge, namespace: infra}, spec: {listeners: [{name: main, protocol: TLS, port: 8443}]}")
	verdict := func(accepted string) Observed {
		return Observed{Parent: edge, Route: fixture.Parse[gatewayv1.TLSRoute](t,
			"status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, reason: NotAllowed, status: '"+accepted+"'}]}]}")}
	}
	for _, row := range []struct {
		name, class   string
		observed      Observed
		want, problem string
	}{
		{"passthrough", routeClass, answer("tls: {}", "True"), "web.apps.example (http=443)", ""},
		{"plain", routeClass, answer("", "True"), "web.apps.example (http=80)", ""},
		{"no Route yet", routeClass, Observed{}, "none", "WaitingForRoute: no router has admitted"},
		{"no answer yet", routeClass, answer("", "Unknown"), "none", "WaitingForRoute: no router has admitted"},
		{"rejected", routeClass, answer("", "False"), "none", "RouteRejected: Taken"},
		{"advertisedHost does not wait", routeClass + "advertisedHost: cdn.example", answer("tls: {}", "Unknown"), "cdn.example (http=443)", ""},

		{"accepted", gatewayClass("TLS"), verdict("True"), "web.db.example (http=8443)", ""},
		{"not accepted yet", gatewayClass("TLS"), verdict("Unknown"), "none", `WaitingForRoute: "infra/edge" has not accepted`},
		{"refused", gatewayClass("TLS"), verdict("False"), "none", "RouteRejected: NotAllowed"},
		{"no Gateway", gatewayClass("TLS"), Observed{}, "none", `GatewayNotFound: "infra/edge" does not exist`},
		{"no fitting listener", gatewayClass("HTTP"), Observed{Parent: edge}, "none", "GatewayNotFound: only main (TLS, *)"},
	} {
		t.Run(row.name, func(t *testing.T) {
			e := expose(t, row.class, web(t, httpPort))
			e.listener.Status.IngressAddresses = fixture.EntryAt(t, "withdrawn.example").IngressAddresses
			row.observed.Service = liveService(t, "ClusterIP")
			fixture.AssertProblem(t, row.problem, observe(e, row.observed))
			assert.Equal(t, row.want, Describe(e.listener.Status.IngressAddresses))
		})
	}
}

package exposure

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// The Listener is in the namespace "db", and the Gateway in "infra" unless a row says otherwise.
func TestPortOfAGateway(t *testing.T) {
	const (
		all  = "allowedRoutes: {namespaces: {from: All}}"
		same = "allowedRoutes: {namespaces: {from: Same}}"
	)
	selector := func(fields string) string {
		return "allowedRoutes: {namespaces: {from: Selector, selector: {" + fields + "}}}"
	}
	kinds := func(list string) string { return "allowedRoutes: {namespaces: {from: All}, kinds: [" + list + "]}" }
	public, private := selector("matchLabels: {zone: public}"), selector("matchLabels: {zone: private}")
	httpSays := func(condition string) string {
		return "{name: http, conditions: [{status: 'False', " + condition + "}]}"
	}

	for _, row := range []struct {
		name            string
		http, https     string // fields of the Gateway's listeners on the ports 80 and 443
		more, status    string // a third listener, and the listeners' status
		namespace       string
		section, class  string
		refused         bool
		published, want int32
		problem         string
	}{
		{name: "both take it", http: all, https: all, want: 80},
		{name: "the first is for its own namespace", http: same, https: all, want: 443},
		{name: "which is the default", https: all, want: 443},
		{name: "and is ours", http: same, https: all, namespace: "db", want: 80},
		{name: "the first is for another kind", http: kinds("{kind: GRPCRoute}"), https: all, want: 443},
		{name: "or for a namesake of ours", http: kinds("{group: example.com, kind: HTTPRoute}"), https: all, want: 443},
		{name: "the first lists our kind", http: kinds("{kind: GRPCRoute}, {kind: HTTPRoute}"), https: all, want: 80},
		{name: "the first was refused", http: all, https: all, status: httpSays("type: Accepted, reason: PortUnavailable"), published: 80, want: 443},
		{name: "the first is pending", http: all, https: all, status: httpSays("type: Accepted, reason: Pending"), published: 80, want: 80},
		{name: "the first does not run", http: all, https: all, status: httpSays("type: Programmed"), want: 443},
		{name: "the first has stopped running", http: all, https: all, status: httpSays("type: Programmed"), published: 80, want: 80},
		{name: "a closer host on the first port", http: all, https: all, more: "{name: own, protocol: HTTP, port: 80, hostname: '*.example'}", want: 443},

		{name: "selected by its label", http: public, https: private, want: 80},
		{name: "left out by its label", http: private, https: public, want: 443},
		{name: "an empty selector", http: selector(""), https: all, want: 80},
		{name: "a missing selector", http: "allowedRoutes: {namespaces: {from: Selector}}", https: public, want: 443},
		{name: "an advertised port", http: public, https: private, class: "advertisedPorts: {http: 8}", want: 8},

		{name: "a published port stays", http: all, https: all, published: 443, want: 443},
		{name: "but not if it cannot work", http: same, https: all, published: 80, want: 443},
		{name: "or if the class names another", http: all, https: all, section: "https", published: 80, want: 443},

		{name: "none takes it", http: same, https: kinds("{kind: GRPCRoute}"), refused: true,
			problem: `RouteRejected: its listener "http" leaves out namespace "db" in allowedRoutes.namespaces, and its listener "https" has no HTTPRoute`},
		{name: "the named one does not", http: same, https: all, section: "http", refused: true, problem: `RouteRejected: "http" leaves out namespace "db"`},
		{name: "the only one that does was refused", http: all, status: httpSays("type: Accepted, reason: PortUnavailable"), problem: "GatewayNotFound: (PortUnavailable"},
		{name: "the Gateway's own refusal comes first", http: public, https: private, refused: true, problem: "RouteRejected: NotAllowedByListeners"},
	} {
		t.Run(row.name, func(t *testing.T) {
			namespace, accepted := cmp.Or(row.namespace, "infra"), "True"
			if row.refused {
				accepted = "False"
			}
			e := expose(t, clusterIPClass+"gateway: {protocol: HTTP, host: web.example, parentRef: {name: edge, namespace: "+namespace+", sectionName: '"+row.section+"'}},"+row.class, web(t, httpPort))
			if row.published != 0 {
				e.listener.Status.Type = string(KindHTTPRoute)
				e.listener.Status.IngressAddresses = []v1alpha1.IngressAddress{{Address: "web.example", Ports: map[string]int32{"http": row.published}}}
			}
			observed := Observed{
				Service: liveService(t, "ClusterIP"), NamespaceLabels: map[string]string{"zone": "public"},
				Parent: fixture.Parse[gatewayv1.Gateway](t, "metadata: {name: edge, namespace: "+namespace+"}, status: {listeners: ["+row.status+"]}, spec: {listeners: ["+
					"{name: http, protocol: HTTP, port: 80, "+row.http+"}, {name: https, protocol: HTTPS, port: 443, "+row.https+"}, "+row.more+"]}"),
				Route: fixture.Parse[gatewayv1.HTTPRoute](t, "status: {parents: [{parentRef: {name: edge, namespace: "+namespace+"}, "+
					"conditions: [{type: Accepted, reason: NotAllowedByListeners, status: '"+accepted+"'}]}]}"),
			}
			for range 2 { // The second round starts from the status of the first, and must agree with it.
				fixture.AssertProblem(t, row.problem, observe(e, observed))
				var got int32
				if addresses := e.listener.Status.IngressAddresses; len(addresses) > 0 {
					got = addresses[0].Ports["http"]
				}
				assert.Equal(t, row.want, got)
			}
		})
	}
}

//go:build integration

package integration

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestRouteAPIsAreWatchedWhileTheClusterHasThem(t *testing.T) {
	t.Setenv("KUBE_FEATURE_WatchListClient", "false") // Where the API server cannot stream a list, clients ask for one.
	s := alone(t)
	leader, _ := twoReplicas(s)
	routed := s.Class("serviceType: OpenShiftRoute")
	s.Listener("routed", "className: "+routed+", "+httpPort)
	s.Listener("gated", "className: "+s.Class(gatewayClass("TLS"))+", "+httpPort)
	s.AwaitListener("routed", v1alpha1.ReasonAPINotInstalled, "the cluster has no Routes")
	s.AwaitListener("gated", v1alpha1.ReasonAPINotInstalled, "install the Gateway API")
	calls, err := testcluster.Calls(func(c testcluster.Call) bool {
		return c.ObjectRef.APIGroup == route.GroupVersion.Group || c.ObjectRef.APIGroup == gatewayv1.GroupName
	})
	require.NoError(t, err)
	assert.Empty(t, calls)

	s.InstallRouteAPI()
	s.InstallGatewayAPI()
	s.AwaitListener("routed", v1alpha1.ReasonWaitingForRoute)
	s.AwaitListener("gated", v1alpha1.ReasonGatewayNotFound, s.Name+"/edge")

	s.RemoveRouteAPI()
	s.AwaitListener("routed", v1alpha1.ReasonAPINotInstalled, "the cluster has no Routes")
	s.InstallRouteAPI()
	s.AwaitListener("routed", v1alpha1.ReasonWaitingForRoute)

	// No Listener has the other replica look for the Route API, and it must still find the Route.
	s.Kubectl("delete", "listener/gated")
	testcluster.Get[route.Route](s, "routed")
	require.NoError(t, leader.process.Process.Signal(syscall.SIGSTOP))
	testcluster.Edit(s, routed, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceType = "ClusterIP" })
	testcluster.AwaitGone[route.Route](s, "routed")
}

// No event tells of the Routes that go with their API then.
func TestRouteAPIIsRemovedWhileItsWatchIsDown(t *testing.T) {
	s := alone(t)
	s.InstallRouteAPI()
	cutWatch, mendWatch := restartWithFrailWatch(t, "routes")
	s.Listener("db", "className: "+s.Class("serviceType: OpenShiftRoute")+", "+httpPort)
	testcluster.EditStatus(s, "db", func(r *route.Route) { r.Status.Ingress = []route.Ingress{shard("a", "a.example.com", "True")} })
	awaitHosts(s, "db", "a.example.com")
	awaitIdle(t)

	cutWatch()
	s.RemoveRouteAPI()
	mendWatch()
	assert.Empty(t, s.AwaitListener("db", v1alpha1.ReasonAPINotInstalled).Status.IngressAddresses)

	s.InstallRouteAPI()
	s.AwaitListener("db", v1alpha1.ReasonWaitingForRoute)
}

func shard(name, host string, admitted metav1.ConditionStatus) route.Ingress {
	return route.Ingress{RouterName: name, Host: host, Conditions: []route.Condition{{Type: route.Admitted, Status: admitted, Reason: "HostAlreadyClaimed"}}}
}

func TestRoutePublishesAdmittedHostsOnly(t *testing.T) {
	s := parallel(t)
	s.InstallRouteAPI()
	class := s.Class("{serviceType: ClusterIP, openshiftRoute: {}}")
	s.Listener("db", "className: "+class+", ports: [{name: https, port: 8443}, {name: dns, port: 53, protocol: UDP}]")
	testcluster.Edit(s, "db", func(l *v1alpha1.Listener) { l.Labels = map[string]string{"shard": "public"} })
	r := testcluster.Await(s, "db", func(c *assert.CollectT, r *route.Route) { assert.Equal(c, "public", r.Labels["shard"]) })
	service := testcluster.Get[corev1.Service](s, "db")
	assert.Equal(t, service.Labels, r.Labels)
	assert.Equal(t, service.OwnerReferences, r.OwnerReferences)
	assert.Equal(t, "passthrough", r.Spec.TLS.Termination)

	answer := func(shards ...route.Ingress) {
		testcluster.EditStatus(s, "db", func(r *route.Route) { r.Status.Ingress = shards })
	}
	answer(shard("a", "a.example.com", "True"), shard("b", "b.example.com", "False"), shard("c", "c.example.com", "True"), shard("d", "a.example.com", "True"))
	l := awaitHosts(s, "db", "a.example.com", "c.example.com")
	assert.Equal(t, v1alpha1.IngressAddress{Address: "a.example.com", AddressType: "Hostname", Ports: map[string]int32{"https": 443}}, l.Status.IngressAddresses[0])

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.OpenShiftRoute.TLS = v1alpha1.RouteTLSNone })
	testcluster.Await(s, "db", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Equal(c, "https=80", l.Status.PortSummary) })

	answer(shard("a", "a.example.com", "False"))
	assert.Empty(t, s.AwaitListener("db", v1alpha1.ReasonRouteRejected, "HostAlreadyClaimed").Status.IngressAddresses)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.OpenShiftRoute = nil })
	testcluster.AwaitGone[route.Route](s, "db")
}

func TestRouteRefusals(t *testing.T) {
	s := parallel(t)
	s.InstallRouteAPI()
	class := s.Class("serviceType: OpenShiftRoute")
	routed := "className: " + class + ", "
	override := func(rest string) string {
		return routed + httpPort + ", objectOverrides: [{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: db, namespace: $NAMESPACE" + rest + "}]"
	}
	s.Listener("db", override(", annotations: {timeout: 5m}}"))
	assert.Equal(t, "5m", testcluster.Get[route.Route](s, "db").Annotations["timeout"])
	for _, row := range []struct{ spec, reason, word string }{
		{override("}, spec: {host: bank.example.com}"), v1alpha1.ReasonInvalidOverrides, "host"},
		{override("}, spec: {subdomain: bank}"), v1alpha1.ReasonInvalidOverrides, "subdomain"},
		{override("}, spec: {to: {kind: Service, name: other}}"), v1alpha1.ReasonInvalidOverrides, "backend"},
		{routed + "ports: [{name: a, port: 1}, {name: b, port: 2}]", v1alpha1.ReasonInvalidPorts, "a/TCP, b/TCP"},
		{routed + httpPort + ", samePort: true", v1alpha1.ReasonSamePortUnavailable, "through a Route"},
	} {
		s.Listener("db", row.spec)
		s.AwaitListener("db", row.reason, row.word)
	}

	long := strings.Repeat("x", 100)
	s.Listener(long, routed+httpPort)
	subdomain := testcluster.Get[route.Route](s, s.AwaitListener(long, v1alpha1.ReasonWaitingForRoute).Status.ServiceName).Spec.Subdomain
	assert.Regexp(t, `^[a-z0-9-]{1,63}$`, subdomain)

	foreign := &route.Route{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: route.Spec{To: &route.Target{Kind: "Service", Name: "x"}}}
	s.Create(foreign)
	s.Listener("shop", routed+httpPort)
	s.AwaitListener("shop", v1alpha1.ReasonNameConflict, `Route "shop"`)
	s.Listener("shop", "className: cluster-internal, "+httpPort)
	s.AwaitListener("shop", v1alpha1.ReasonReady)
	assert.Equal(t, foreign.ResourceVersion, testcluster.Get[route.Route](s, "shop").ResourceVersion)
}

func gatewayClass(protocol string) string {
	return `{serviceType: ClusterIP, gateway: {parentRef: {name: edge}, protocol: ` + protocol + `, host: "{listener}.example.com"}}`
}

func TestGatewayRouteIsPublishedOnceAccepted(t *testing.T) {
	s := parallel(t)
	s.InstallGatewayAPI()
	s.Apply(`---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: x, listeners: [
  {name: web, protocol: HTTP, port: 8000}, {name: tls, protocol: TLS, port: 8443, tls: {mode: Passthrough}}]}}`)
	class := s.Class(gatewayClass("TLS"))
	s.Listener("db", "className: "+class+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForRoute)
	verdict := func(accepted metav1.ConditionStatus) []gatewayv1.RouteParentStatus {
		return []gatewayv1.RouteParentStatus{{
			ParentRef: gatewayv1.ParentReference{Name: "edge"}, ControllerName: "example.com/test",
			Conditions: []metav1.Condition{{Type: "Accepted", Status: accepted, Reason: "NotAllowedByListeners", LastTransitionTime: metav1.Now()}},
		}}
	}
	testcluster.EditStatus(s, "db", func(r *gatewayv1.TLSRoute) { r.Status.Parents = verdict("False") })
	s.AwaitListener("db", v1alpha1.ReasonRouteRejected, "NotAllowedByListeners", "allowedRoutes")
	testcluster.EditStatus(s, "db", func(r *gatewayv1.TLSRoute) { r.Status.Parents = verdict("True") })
	assert.Equal(t, "http=8443", awaitHosts(s, "db", "db.example.com").Status.PortSummary)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.Gateway.Protocol = v1alpha1.GatewayProtocolHTTP })
	testcluster.AwaitGone[gatewayv1.TLSRoute](s, "db")
	s.AwaitListener("db", v1alpha1.ReasonWaitingForRoute)
	testcluster.EditStatus(s, "db", func(r *gatewayv1.HTTPRoute) { r.Status.Parents = verdict("True") })
	assert.Equal(t, "http=8000", awaitHosts(s, "db", "db.example.com").Status.PortSummary)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.Gateway = nil })
	testcluster.AwaitGone[gatewayv1.HTTPRoute](s, "db")
}

func TestGatewayPortIsOfAListenerThatAdmitsTheRoute(t *testing.T) {
	s, infra := parallel(t), testcluster.New(t)
	s.InstallGatewayAPI()
	listeners := func(first, second string) {
		infra.Apply(`---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: shared}, spec: {gatewayClassName: x, listeners: [
  {name: first, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {` + first + `}}},
  {name: second, protocol: HTTP, port: 8080, allowedRoutes: {namespaces: {` + second + `}}}]}}`)
	}
	class := s.Class(`{serviceType: ClusterIP, gateway: {parentRef: {name: shared, namespace: ` + infra.Name + `}, protocol: HTTP, host: "{listener}.{namespace}.example.com"}}`)
	awaitPort := func(want string) {
		testcluster.Await(s, "db", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Equal(c, want, l.Status.PortSummary) })
	}

	listeners("from: Same", "from: All")
	s.Listener("db", "className: "+class+", "+httpPort)
	testcluster.EditStatus(s, "db", func(r *gatewayv1.HTTPRoute) {
		r.Status.Parents = []gatewayv1.RouteParentStatus{{
			ParentRef: r.Spec.ParentRefs[0], ControllerName: "example.com/test",
			Conditions: []metav1.Condition{{Type: "Accepted", Status: "True", Reason: "Accepted", LastTransitionTime: metav1.Now()}},
		}}
	})
	awaitPort("http=8080")

	s.Kubectl("label", "namespace", s.Name, "zone=a")
	listeners("from: Selector, selector: {matchLabels: {zone: a}}", "from: Selector, selector: {matchLabels: {zone: b}}")
	awaitPort("http=80")
	s.Kubectl("label", "--overwrite", "namespace", s.Name, "zone=b")
	awaitPort("http=8080")
}

//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestPresetsAreMadeWhenMissingAndNeverOverwritten(t *testing.T) {
	s := alone(t)
	stable := testcluster.Get[v1alpha1.ListenerClass](s, "external-stable")
	assert.Equal(t, v1alpha1.ServiceTypeLoadBalancer, stable.Spec.ServiceType)

	restart(t, "--preset=stable-nodes")
	assert.Equal(t, stable, testcluster.Get[v1alpha1.ListenerClass](s, "external-stable"))
	s.Delete(stable)
	assert.True(t, testcluster.Get[v1alpha1.ListenerClass](s, "external-stable").Spec.PinnedNodePorts)
	restart(t)
}

func TestServiceFollowsTheClassThroughEveryType(t *testing.T) {
	s := parallel(t)
	class := s.Class("{serviceType: ClusterIP, serviceExternalTrafficPolicy: Local, serviceAnnotations: {a: b}}")
	s.Listener("db", "className: "+class+", extraPodSelectorLabels: {role: x}, "+httpPort)
	l := awaitHosts(s, "db", "db."+s.Name+".svc.example.org")
	service := testcluster.Get[corev1.Service](s, "db")
	assert.True(t, metav1.IsControlledBy(service, l))
	assert.Equal(t, map[string]string{"role": "x", "listener.stackable.tech/mnt." + strings.ReplaceAll(string(l.UID), "-", ""): "db"}, service.Spec.Selector)
	assert.Equal(t, "b", service.Annotations["a"])

	change := func(spec v1alpha1.ListenerClassSpec) {
		testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec = spec })
	}
	change(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeClusterIP, PreferredAddressType: v1alpha1.PreferIP})
	awaitHosts(s, "db", service.Spec.ClusterIP)
	assert.NotContains(t, testcluster.Get[corev1.Service](s, "db").Annotations, "a")

	change(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort, ServiceExternalTrafficPolicy: "Local"})
	l = s.AwaitListener("db", v1alpha1.ReasonWaitingForPods)
	assert.Equal(t, map[string]int32{"http": testcluster.Get[corev1.Service](s, "db").Spec.Ports[0].NodePort}, l.Status.NodePorts)

	change(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer, LoadBalancerClass: new("example.com/x")})
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer, "advertisedHost")
	s.AwaitEvent("Listener/db", v1alpha1.ReasonWaitingForLoadBalancer, "no address yet")
	s.SetBalancer("db", "192.0.2.1")
	assert.Empty(t, awaitHosts(s, "db", "192.0.2.1").Status.NodePorts)
	s.AwaitEvent("Listener/db", "Resolved", v1alpha1.ReasonWaitingForLoadBalancer)

	change(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer, LoadBalancerClass: new("example.com/y")})
	s.AwaitListener("db", v1alpha1.ReasonWriteRefused, "loadBalancerClass", "undo the change")
	awaitHosts(s, "db", "192.0.2.1")

	change(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeClusterIP})
	awaitHosts(s, "db", "db."+s.Name+".svc.example.org")
	assert.Equal(t, service.UID, testcluster.Get[corev1.Service](s, "db").UID)
}

func TestForeignServiceIsLeftAlone(t *testing.T) {
	s := parallel(t)
	foreign := plainService("billing", corev1.ServicePort{Port: 80})
	s.Create(foreign)
	s.Listener("billing", "className: cluster-internal, "+httpPort)
	s.Delete(s.AwaitListener("billing", v1alpha1.ReasonNameConflict, `Service "billing"`, "delete it"))
	s.AwaitEvent("Listener/billing", v1alpha1.ReasonNameConflict)

	s.Listener("billing", "className: cluster-internal, "+httpPort)
	s.AwaitListener("billing", v1alpha1.ReasonNameConflict)
	assert.Equal(t, foreign.ResourceVersion, testcluster.Get[corev1.Service](s, "billing").ResourceVersion)

	s.Delete(foreign)
	s.AwaitListener("billing", v1alpha1.ReasonReady)
}

func overrides(entry string) string {
	return "className: cluster-internal, " + httpPort + ", objectOverrides: [{apiVersion: v1, kind: Service, " + entry + "}]"
}

func TestBadOverridesKeepTheLastGoodService(t *testing.T) {
	s := parallel(t)
	const head = "metadata: {name: db, namespace: $NAMESPACE"
	s.Listener("db", overrides(head+"}, spec: {sessionAffinity: ClientIP}"))
	s.AwaitListener("db", v1alpha1.ReasonReady)
	good := testcluster.Get[corev1.Service](s, "db")
	require.Equal(t, corev1.ServiceAffinityClientIP, good.Spec.SessionAffinity)

	for _, row := range []struct{ entry, reason, word string }{
		{head + "}, spec: {ports: 7}", v1alpha1.ReasonInvalidOverrides, "does not parse"},
		{head + "}, spec: {sesionAffinity: None}", v1alpha1.ReasonInvalidOverrides, "sesionAffinity"},
		{head + ", ownerReferences: [{name: x}]}", v1alpha1.ReasonInvalidOverrides, "ownerReferences"},
		{head + "}, spec: {selector: {listener.stackable.tech/mnt.abc: x}}", v1alpha1.ReasonInvalidOverrides, "mount selector"},
		{head + ", annotations: {big: " + strings.Repeat("x", 70_000) + "}}", v1alpha1.ReasonInvalidOverrides, "limit of 64 KiB"},
		{head + "}, spec: {sessionAffinity: Sticky}", v1alpha1.ReasonWriteRefused, "Sticky"},
	} {
		s.Listener("db", overrides(row.entry))
		l := s.AwaitListener("db", row.reason, row.word)
		assert.Len(t, l.Status.IngressAddresses, 1)
		assert.Equal(t, good.ResourceVersion, testcluster.Get[corev1.Service](s, "db").ResourceVersion)
	}
	s.Listener("other", "className: cluster-internal, "+httpPort)
	s.AwaitListener("other", v1alpha1.ReasonReady)
}

func TestAdministratorTurnsOverridesOff(t *testing.T) {
	s := alone(t)
	s.Listener("db", "className: "+s.Class("{serviceType: ClusterIP, allowOverrides: Any}")+", "+httpPort+
		", objectOverrides: [{apiVersion: v1, kind: Service, spec: {externalIPs: [192.0.2.9]}}]")
	require.NotEmpty(t, testcluster.Get[corev1.Service](s, "db").Spec.ExternalIPs)

	restart(t, "--allow-object-overrides=false")
	s.AwaitListener("db", v1alpha1.ReasonInvalidOverrides, "allowObjectOverrides")
	assert.Empty(t, testcluster.Get[corev1.Service](s, "db").Spec.ExternalIPs)
	restart(t)
}

func TestOthersFieldsStayAndOursAreRestored(t *testing.T) {
	s := alone(t)
	s.Listener("db", "className: cluster-internal, "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonReady)
	awaitIdle(t)
	before := writesIn(s)
	testcluster.Edit(s, "db", func(o *corev1.Service) { o.Annotations["other"], o.Spec.ExternalIPs = "x", []string{"192.0.2.9"} })
	awaitIdle(t)
	assert.Equal(t, before, writesIn(s))

	testcluster.Edit(s, "db", func(o *corev1.Service) { o.Spec.Selector, o.Spec.Ports[0].Port = nil, 9 })
	testcluster.Await(s, "db", func(c *assert.CollectT, o *corev1.Service) {
		assert.Len(c, o.Spec.Selector, 1)
		require.Len(c, o.Spec.Ports, 1)
		assert.EqualValues(c, 8080, o.Spec.Ports[0].Port)
		assert.Equal(c, "x", o.Annotations["other"])
		assert.Equal(c, []string{"192.0.2.9"}, o.Spec.ExternalIPs)
	})
	s.Listener("db", "className: cluster-internal, ports: [{name: rpc, port: 8020}]")
	assert.Equal(t, "rpc=8020", s.AwaitListener("db", v1alpha1.ReasonReady).Status.PortSummary)
}

func TestNodePortShortageIsReportedAndEnds(t *testing.T) {
	s := alone(t)
	holder := plainService("holder", corev1.ServicePort{Port: 80, NodePort: 31001})
	s.Create(holder)
	s.Listener("fixed", "className: external-unstable, ports: [{name: http, port: 8080, nodePort: 31001}]")
	s.AwaitListener("fixed", v1alpha1.ReasonNodePortUnavailable, "31001 is taken")
	s.Delete(holder)
	assert.EqualValues(t, 31001, s.AwaitListener("fixed", v1alpha1.ReasonWaitingForPods).Status.NodePorts["http"])

	for i := 0; ; i++ {
		filler := plainService(fmt.Sprintf("filler-%d", i), corev1.ServicePort{Port: 80})
		filler.Namespace, filler.Labels = s.Name, map[string]string{"filler": "yes"}
		if err := s.Client.Create(t.Context(), filler); err != nil {
			require.ErrorContains(t, err, "range is full")
			break
		}
	}
	s.Listener("any", "className: external-unstable, "+httpPort)
	s.AwaitListener("any", v1alpha1.ReasonNodePortUnavailable, "range is used up")
	s.Kubectl("delete", "--raw", "/api/v1/namespaces/"+s.Name+"/services?labelSelector=filler")
	s.AwaitListener("any", v1alpha1.ReasonWaitingForPods)
}

func TestTooManyPortsAreRefused(t *testing.T) {
	s := parallel(t)
	var ports []string
	for i := range 101 {
		ports = append(ports, fmt.Sprintf("{name: p%d, port: %d}", i, 1000+i))
	}
	s.Listener("most", "className: cluster-internal, ports: ["+strings.Join(ports[:100], ",")+"]")
	s.Listener("more", "className: cluster-internal, ports: ["+strings.Join(ports, ",")+"]")
	s.AwaitListener("most", v1alpha1.ReasonReady)
	s.AwaitListener("more", v1alpha1.ReasonInvalidPorts, "the limit is 100")
}

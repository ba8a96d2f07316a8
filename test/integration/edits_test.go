//go:build integration

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// The tests of this file that give up a node port run alone, so that no other takes it meanwhile.

func TestEditedServiceIsRestoredWithItsNodePort(t *testing.T) {
	s := alone(t)
	class := s.Class("serviceType: NodePort")
	s.Listener("db", "className: "+class+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForPods)
	good := testcluster.Get[corev1.Service](s, "db")
	awaitRestored := func() {
		t.Helper()
		testcluster.Await(s, "db", func(c *assert.CollectT, o *corev1.Service) { assert.Equal(c, good.Spec, o.Spec) })
		awaitIdle(t)
	}
	for _, edit := range []func(*corev1.ServiceSpec){
		func(spec *corev1.ServiceSpec) { spec.Type = corev1.ServiceTypeClusterIP },
		func(spec *corev1.ServiceSpec) { spec.Type = corev1.ServiceTypeLoadBalancer },
		func(spec *corev1.ServiceSpec) { spec.Ports[0].TargetPort = intstr.FromInt32(9) },
		func(spec *corev1.ServiceSpec) { spec.Ports[0].TargetPort = intstr.FromString("other") },
		func(spec *corev1.ServiceSpec) { spec.Selector["app"] = "other" },
	} {
		testcluster.Edit(s, "db", func(o *corev1.Service) { edit(&o.Spec) })
		awaitRestored()
	}

	setType := func(kind v1alpha1.ServiceType, reason string) *v1alpha1.Listener {
		testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceType = kind })
		return s.AwaitListener("db", reason)
	}
	setType(v1alpha1.ServiceTypeClusterIP, v1alpha1.ReasonReady)
	setType(v1alpha1.ServiceTypeNodePort, v1alpha1.ReasonWaitingForPods)
	awaitRestored()

	published := good.Spec.Ports[0].NodePort
	setType(v1alpha1.ServiceTypeClusterIP, v1alpha1.ReasonReady)
	s.Create(plainService("squatter", corev1.ServicePort{Port: 80, NodePort: published}))
	assert.NotContains(t, []int32{0, published}, setType(v1alpha1.ServiceTypeNodePort, v1alpha1.ReasonWaitingForPods).Status.NodePorts["http"])
}

func TestRangesThatSomebodyHasAddedAreNotLostInAChangeOfType(t *testing.T) {
	s := parallel(t)
	class := s.Class(testcluster.ManualBalancer)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)
	testcluster.Edit(s, "db", func(o *corev1.Service) { o.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} })
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) {
		c.Spec = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort}
	})
	s.AwaitListener("db", v1alpha1.ReasonWriteRefused, "SourceRanges", "closed")

	testcluster.Edit(s, "db", func(o *corev1.Service) { o.Spec.LoadBalancerSourceRanges = nil })
	s.AwaitListener("db", v1alpha1.ReasonWaitingForPods)
}

func TestEditedSelectorLeadsToNoOtherPodWhateverElseIsWrong(t *testing.T) {
	s := parallel(t)
	s.Listener("db", "className: external-unstable, "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForPods)
	good := testcluster.Get[corev1.Service](s, "db").Spec.Selector
	for spec, reason := range map[string]string{
		"className: external-unstable, ports: [{name: my_http, port: 8080}]": v1alpha1.ReasonInvalidPorts,
		"className: externl-unstable, " + httpPort:                           v1alpha1.ReasonClassNotFound,
	} {
		s.Listener("db", spec)
		s.AwaitListener("db", reason)
		testcluster.Edit(s, "db", func(o *corev1.Service) { o.Spec.Selector = map[string]string{"app": "other"} })
		testcluster.Await(s, "db", func(c *assert.CollectT, o *corev1.Service) { assert.Subset(c, o.Spec.Selector, good) })
	}
}

func TestPresetIsNotMadeUnderListenersThatItWouldChange(t *testing.T) {
	s := alone(t)
	const name = "external-stable"
	preset := testcluster.Get[v1alpha1.ListenerClass](s, name)
	preset.Spec = v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer}
	s.Listener("db", "className: "+name+", "+httpPort)
	for _, theirs := range []v1alpha1.ListenerClassSpec{
		{ServiceType: v1alpha1.ServiceTypeNodePort},
		{ServiceType: v1alpha1.ServiceTypeLoadBalancer, ServiceAnnotations: map[string]string{"internal": "true"}},
		{ServiceType: v1alpha1.ServiceTypeLoadBalancer, AdvertisedHost: "preset.example.com"},
	} {
		testcluster.Edit(s, name, func(c *v1alpha1.ListenerClass) { c.Spec = theirs })
		awaitIdle(t)
		service, class := testcluster.Get[corev1.Service](s, "db"), testcluster.Get[v1alpha1.ListenerClass](s, name)
		s.Delete(class)
		s.AwaitListener("db", v1alpha1.ReasonClassNotFound, "preset", "create the class")
		restart(t) // A controller that has just started gives a class no time to come back.
		assert.Equal(t, service, testcluster.Get[corev1.Service](s, "db"))
		s.Create(testcluster.Exported(class))
	}

	// The preset is made under a Listener that it suits, but not so fast that "kubectl replace --force" would fail.
	testcluster.Edit(s, name, func(c *v1alpha1.ListenerClass) { c.Spec = preset.Spec })
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)
	deleted := time.Now()
	s.Delete(preset)
	assert.True(t, testcluster.Get[v1alpha1.ListenerClass](s, name).CreationTimestamp.After(deleted.Add(3*time.Second)))
	s.Delete(s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer))
}

func TestHolderOfANodePortIsNamedWithinItsNamespace(t *testing.T) {
	s, other := alone(t), testcluster.New(t)
	node := addNode(s, "a", "192.0.2.1")
	fixed := testcluster.Inline("listener-class=external-unstable", "node-ports=http=31010")
	start(s, schedule(s, node, testcluster.Server("old", fixed)))
	s.AwaitPodListeners(schedule(s, node, testcluster.Server("new", fixed)), v1alpha1.ReasonNodePortUnavailable, `pod "old"`, "Recreate")

	s.Create(plainService("billing", corev1.ServicePort{Port: 80, NodePort: 31011}))
	for _, space := range []*testcluster.Space{s, other} {
		space.Listener("db", "className: external-unstable, ports: [{name: a, port: 1, nodePort: 31011}]")
	}
	s.AwaitListener("db", v1alpha1.ReasonNodePortUnavailable, `Service "billing"`)
	assert.NotContains(t, other.AwaitListener("db", v1alpha1.ReasonNodePortUnavailable, "another namespace").Status.Conditions[0].Message, "billing")

	s.Listener("db", "className: external-unstable, ports: [{name: a, port: 1, nodePort: 31012}, {name: b, port: 2, nodePort: 31012}]")
	s.AwaitListener("db", v1alpha1.ReasonNodePortUnavailable, `"a" and "b"`, "a number of its own")
	other.Kubectl("delete", "listener/db")
	s.Kubectl("delete", "pod/new", "--force")
}

func TestProtocolsOfOnePortNumberShareANodePort(t *testing.T) {
	s := parallel(t)
	const tcp, udp = "{name: sip, port: 5060}", "{name: sip-udp, port: 5060, protocol: UDP}"
	expose := func(ports string) map[string]int32 {
		s.Listener("sip", "className: external-unstable, ports: ["+ports+"]")
		return s.AwaitListener("sip", v1alpha1.ReasonWaitingForPods).Status.NodePorts
	}
	number := expose(tcp)["sip"]
	require.NotZero(t, number)
	both := map[string]int32{"sip": number, "sip-udp": number}
	assert.Equal(t, both, expose(udp+","+tcp))
	assert.Subset(t, expose(udp+","+tcp+", {name: more, port: 1}"), both)
	assert.Equal(t, map[string]int32{"sip-udp": number}, expose(udp))
}

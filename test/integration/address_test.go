//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestNodeAddressFollowsTheNodeAndTheClass(t *testing.T) {
	s := parallel(t)
	node, class := addNode(s, "a", "192.0.2.1"), s.Class("serviceType: NodePort")
	pod := schedule(s, node, testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	assert.Equal(t, v1alpha1.ScopeNode, start(s, pod).Scope)
	expect := func(host string) {
		t.Helper()
		awaitPodHosts(s, pod, host)
		awaitHosts(s, "web-listener", host)
	}
	expect("192.0.2.1")

	testcluster.EditStatus(s, node.Name, func(n *corev1.Node) {
		n.Status.Addresses = append(n.Status.Addresses,
			corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "203.0.113.1"}, corev1.NodeAddress{Type: corev1.NodeExternalDNS, Address: "public.example.com"})
	})
	expect("203.0.113.1")
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.PreferredAddressType = v1alpha1.PreferHostname })
	expect("a.example.com")
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) {
		c.Spec.NodeAddress = &v1alpha1.NodeAddress{Annotation: "example.com/ip", Types: []string{"InternalDNS", "ExternalDNS"}}
	})
	expect("public.example.com")
	annotate := func(value string) {
		testcluster.Edit(s, node.Name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, "example.com/ip", value) })
	}
	annotate(" 203.0.113.7 ")
	expect("203.0.113.7")

	annotate("$(reboot)/../x")
	s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidAddress, "neither an IP nor a host name", "keeps its last addresses")
	awaitPodHosts(s, pod, "203.0.113.7")
}

func TestAdvertisedNamesAndPortsReachEveryPlace(t *testing.T) {
	s := parallel(t)
	class := s.Class(`
serviceType: LoadBalancer
advertisedHost: "db-{ordinal}.{namespace}.example.com"
advertisedPorts: {http: 443}
serviceAnnotationTemplates: {external-dns.alpha.kubernetes.io/hostname: "{pod}.{namespace}.example.com"}`)
	node := addNode(s, "a", "192.0.2.1")
	pod := schedule(s, node, inSet(testcluster.Server("db-3", testcluster.Inline("listener-class="+class))))

	want := []v1alpha1.IngressAddress{{Address: "db-3." + s.Name + ".example.com", AddressType: v1alpha1.AddressTypeHostname, Ports: map[string]int32{"http": 443}}}
	entry := start(s, pod) // No load balancer has answered.
	assert.Equal(t, want, entry.IngressAddresses)
	assert.Equal(t, map[string]int32{"http": 8080}, entry.BindPorts)
	assert.Equal(t, want, s.AwaitListener("db-3-listener", v1alpha1.ReasonReady).Status.IngressAddresses)
	assert.Equal(t, want[0].Address, testcluster.Get[corev1.Service](s, "db-3-listener").Annotations["external-dns.alpha.kubernetes.io/hostname"])

	lone := schedule(s, node, testcluster.Server("lone", testcluster.Inline("listener-class="+class)))
	s.AwaitPodListeners(lone, v1alpha1.ReasonInvalidTemplate, "{ordinal}", "StatefulSet")
	fixed := schedule(s, node, inSet(testcluster.Server("db-4", testcluster.Inline("listener-class="+class, "same-port=true"))))
	s.AwaitPodListeners(fixed, v1alpha1.ReasonSamePortUnavailable, "advertisedPorts")
}

// inSet makes a pod a member of the StatefulSet "db".
func inSet(pod *corev1.Pod) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "uid-of-set", Controller: new(true)}}
	return pod
}

func TestUserCannotChooseAHostName(t *testing.T) {
	s := parallel(t)
	class := s.Class(`{serviceType: ClusterIP, advertisedHost: "{pod}.{namespace}.example.com"}`)
	s.Apply(`---
{apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener, spec: {className: ` + class + `, ` + httpPort + `},
 metadata: {name: db, annotations: {listeners.stackable.tech/pod: "bank.com,x.victim"}}}`)
	address := s.AwaitListener("db", v1alpha1.ReasonReady).Status.IngressAddresses[0].Address
	assert.Regexp(t, `^[a-z0-9-]+\.`+s.Name+`\.example\.com$`, address)
}

func TestBalancerKeepsTheDefaultAddressAndOutlastsAGap(t *testing.T) {
	s := parallel(t)
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+s.Class(testcluster.ManualBalancer))))
	assert.Empty(t, s.AwaitPodListeners(pod, v1alpha1.ReasonWaitingForLoadBalancer).Spec.Listeners)
	s.SetBalancer("web-listener", "203.0.113.2", "203.0.113.1")
	start(s, pod)
	s.SetBalancer("web-listener", "203.0.113.3", "203.0.113.1", "203.0.113.2")
	awaitPodHosts(s, pod, "203.0.113.2", "203.0.113.1", "203.0.113.3")

	s.SetBalancer("web-listener")
	s.AwaitPodListeners(pod, v1alpha1.ReasonWaitingForLoadBalancer, "keeps its last addresses")
	assert.Equal(t, "[]", s.Kubectl("get", "listener/web-listener", "-o", "jsonpath={.status.ingressAddresses}"))
	awaitPodHosts(s, pod, "203.0.113.2", "203.0.113.1", "203.0.113.3")

	s.SetBalancer("web-listener", "203.0.113.1", "203.0.113.2")
	awaitPodHosts(s, pod, "203.0.113.2", "203.0.113.1")
}

// awaitSeen waits until the controller has seen all earlier changes to a pod, by having it undo a later one.
func awaitSeen(s *testcluster.Space, pod *corev1.Pod) {
	s.T.Helper()
	testcluster.Edit(s, pod.Name, func(p *corev1.Pod) { p.Labels = map[string]string{"app": p.Labels["app"]} })
	testcluster.Await(s, pod.Name, func(c *assert.CollectT, p *corev1.Pod) { assert.Len(c, p.Labels, 2) })
}

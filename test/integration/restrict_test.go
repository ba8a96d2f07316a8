//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// The end-to-end tests show with traffic that restrictions hold. These show the rarer roads to the same rules.

func awaitClosed(s *testcluster.Space, name string, closed bool) *corev1.Service {
	s.T.Helper()
	return testcluster.Await(s, name, func(c *assert.CollectT, o *corev1.Service) { assert.Equal(c, closed, exposure.IsClosed(o)) })
}

func awaitRanges(s *testcluster.Space, name string, want ...string) {
	s.T.Helper()
	testcluster.Await(s, name, func(c *assert.CollectT, o *corev1.Service) { assert.Equal(c, want, o.Spec.LoadBalancerSourceRanges) })
}

const quietBalancer = "{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false}"

func TestMistypedClassNameDoesNotFreeAListenerFromItsClass(t *testing.T) {
	s := parallel(t)
	class := s.Class(quietBalancer)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)
	s.Listener("db", "className: mistyped, "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonClassNotFound)
	s.Admit(class, "192.0.2.0/24")
	awaitRanges(s, "db", "192.0.2.0/24")

	// What was patched in meanwhile must not outlast the class's wish.
	s.PatchClass(class, "serviceOverrides: null")
	s.Listener("db", "className: "+class+", "+httpPort)
	awaitRanges(s, "db")
}

func TestBrokenListenerPublishesNoAddressThatItHasLost(t *testing.T) {
	s := parallel(t)
	class := s.Class(quietBalancer)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.SetBalancer("db", "203.0.113.1", "203.0.113.2")
	awaitHosts(s, "db", "203.0.113.1", "203.0.113.2")
	s.Listener("db", "className: "+class+", ports: [{name: a_b, port: 8080}]")
	s.AwaitListener("db", v1alpha1.ReasonInvalidPorts)
	s.SetBalancer("db", "203.0.113.2")
	awaitHosts(s, "db", "203.0.113.2")
	s.Delete(testcluster.Get[corev1.Service](s, "db"))
	awaitHosts(s, "db")
}

func TestRangesReachASharedBalancerWhoseQuotaIsUsedUp(t *testing.T) {
	s := parallel(t)
	limitTo(s, corev1.ResourceServicesNodePorts, "1")
	s.Eventually(func(c *assert.CollectT) {
		_, err := s.TryKubectl("create", "service", "nodeport", "probe", "--tcp=80,81", "--dry-run=server")
		assert.ErrorContains(c, err, "exceeded quota")
	})
	class := s.Class("{serviceType: LoadBalancer, advertisedHost: '{namespace}.example.com', sharedLoadBalancer: {" + tenNumbers + "}}")
	s.Listener("a", "className: "+class+", "+httpPort)
	s.AwaitListener("a", v1alpha1.ReasonReady)
	s.Listener("b", "className: "+class+", "+httpPort)
	s.AwaitListener("b", v1alpha1.ReasonWriteRefused)
	s.Admit(class, "192.0.2.0/24")
	awaitRanges(s, class+"-shared-1", "192.0.2.0/24")
	s.AwaitListener("a", v1alpha1.ReasonReady)
}

func TestListenerIsClosedWhileAPolicyRefusesItsRanges(t *testing.T) {
	s := parallel(t)
	s.Apply(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NAMESPACE}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}]},
  validations: [{expression: "request.namespace != '$NAMESPACE' || !has(object.spec.loadBalancerSourceRanges)", message: no ranges here}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NAMESPACE}, spec: {policyName: $NAMESPACE, validationActions: [Deny]}}`)
	s.Eventually(func(c *assert.CollectT) {
		const probe = "---\n{apiVersion: v1, kind: Service, metadata: {name: probe}, spec: {type: LoadBalancer, ports: [{port: 1}], loadBalancerSourceRanges: [192.0.2.0/24]}}"
		assert.ErrorContains(c, s.TryApply(probe, "--dry-run=server"), "no ranges here")
	})
	class := s.Class(quietBalancer)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.SetBalancer("db", "203.0.113.1")
	s.AwaitListener("db", v1alpha1.ReasonReady)

	s.Admit(class, "192.0.2.0/24")
	l := s.AwaitListener("db", v1alpha1.ReasonWriteRefused, "is closed", "no ranges here")
	assert.Equal(t, []string{"203.0.113.1"}, hosts(l.Status.IngressAddresses))
	awaitClosed(s, "db", true)

	s.Kubectl("delete", "validatingadmissionpolicybinding", s.Name)
	s.AwaitListener("db", v1alpha1.ReasonReady)
	assert.Equal(t, []string{"192.0.2.0/24"}, awaitClosed(s, "db", false).Spec.LoadBalancerSourceRanges)
}

func TestReplacedAnnotationClosesALoadBalancerAndIsNotPutBack(t *testing.T) {
	s := parallel(t)
	class := s.Class("{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, allowOverrides: Any, serviceAnnotations: {example.com/internal: 'true'}}")
	s.Listener("db", "className: "+class+", "+httpPort+", objectOverrides: [{apiVersion: v1, kind: Service, metadata: {annotations: {example.com/internal: 'false'}}}]")
	s.SetBalancer("db", "203.0.113.1")
	s.AwaitListener("db", v1alpha1.ReasonReady)
	s.PatchClass(class, "allowOverrides: null")
	s.AwaitListener("db", v1alpha1.ReasonInvalidOverrides, "is closed", "example.com/internal", "allowOverrides: Any")
	assert.Equal(t, "false", awaitClosed(s, "db", true).Annotations["example.com/internal"], "a cloud would make the load balancer anew")
	s.Listener("db", "className: "+class+", "+httpPort)
	assert.Equal(t, "true", awaitClosed(s, "db", false).Annotations["example.com/internal"])
}

func TestEndpointStaysWithTheListenerThatHadItFirst(t *testing.T) {
	first := parallel(t)
	second := alone(t)
	node := addNode(first, "a", "192.0.2.1")
	host := `advertisedHost: "{pod}.` + first.Name + `.example.com"`
	pod := func(s *testcluster.Space, name, class string) *corev1.Pod {
		return schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-class="+class)))
	}

	class := first.Class("{serviceType: ClusterIP, " + host + "}")
	start(first, pod(first, "db", class))
	later := pod(second, "db", class)
	assert.Empty(t, second.AwaitPodListeners(later, v1alpha1.ReasonEndpointConflict, "db."+first.Name+".example.com:8080", "{namespace}").Spec.Listeners)
	assert.Empty(t, second.AwaitListener("db-listener", v1alpha1.ReasonEndpointConflict).Status.IngressAddresses)
	assert.Empty(t, first.AwaitListener("db-listener", v1alpha1.ReasonReady).Status.Warnings)
	first.PatchClass(class, `advertisedHost: "{pod}.{namespace}.example.com"`)
	start(second, later)

	// Node ports differ, so one host name serves both.
	class = first.Class("{serviceType: NodePort, " + host + "}")
	start(first, pod(first, "web", class))
	start(second, pod(second, "web", class))
}

func TestHostNameLeadsToOnlyOneSharedBalancer(t *testing.T) {
	first := parallel(t)
	second := alone(t)
	class := first.Class("{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, sharedLoadBalancer: {portsPerBalancer: 1, " + tenNumbers + "}}")
	for i, place := range []struct {
		*testcluster.Space
		listener, balancer string
	}{{first, "a", "1"}, {first, "b", "2"}, {second, "c", "1"}} {
		place.Listener(place.listener, "className: "+class+", "+httpPort)
		place.SetBalancer(class+"-shared-"+place.balancer, fmt.Sprint("203.0.113.", i+1))
		created := place.AwaitListener(place.listener, v1alpha1.ReasonReady).CreationTimestamp
		time.Sleep(time.Until(created.Add(time.Second))) // Ages are in whole seconds.
	}
	host := class + ".example.com"
	first.PatchClass(class, "advertisedHost: "+host)
	assert.Empty(t, first.AwaitListener("b", v1alpha1.ReasonEndpointConflict, "only one load balancer").Status.IngressAddresses)
	loser := second.AwaitListener("c", v1alpha1.ReasonEndpointConflict)
	assert.NotContains(t, strings.ReplaceAll(loser.Status.Problem.Cause, class, ""), first.Name)
	awaitHosts(first, "a", host)
	awaitClosed(second, "c", false)

	// ExternalDNS would now lead the name to each of the load balancers.
	first.PatchClass(class, "serviceAnnotations: {external-dns.kubernetes.io/hostname: "+host+"}")
	awaitClosed(second, "c", true)
	second.Listener("c", "className: "+class+", ports: [{name: a_b, port: 8080}]")
	second.AwaitListener("c", v1alpha1.ReasonInvalidPorts, "is closed")
	awaitClosed(first, "a", false)
	first.PatchClass(class, "advertisedHost: null")
	awaitHosts(first, "b", "203.0.113.2")
	awaitClosed(first, "b", false)
}

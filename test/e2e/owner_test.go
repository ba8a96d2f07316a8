//go:build cluster

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestRestartOnAddressChangeHonoursBudgetsAndSparesBarePods(t *testing.T) {
	s := story(t)
	s.Listener("db", "className: "+s.Class(testcluster.ManualBalancer)+", "+httpPort)
	s.SetBalancer("db", "198.18.64.135")
	volume := testcluster.Inline("listener-name=db", "on-address-change=Restart")
	s.Create(testcluster.StatefulSet(testcluster.Server("db", volume), 1), testcluster.Server("bare", volume))
	s.Apply(`---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}`)
	first, bare := s.AwaitPod("db-0"), s.AwaitPod("bare")

	s.SetBalancer("db", "198.18.64.136")
	s.AwaitEvent("Pod/db-0", "RestartBlocked", "disruption budget")
	s.AwaitEvent("Pod/bare", "RestartBlocked", "restart it yourself")
	assert.Equal(t, first.UID, s.AwaitPod("db-0").UID)

	s.Delete(testcluster.Get[policyv1.PodDisruptionBudget](s, "db"))
	second := s.AwaitPod("db-0", first)
	assert.Equal(t, "198.18.64.136:8080", s.Reach("db-0"))
	assert.Empty(t, s.AwaitPodListeners(second, v1alpha1.ReasonReady).Spec.Listeners["listener"].StartedWith)
	assert.Equal(t, bare.UID, s.AwaitPod("bare").UID)

	var metrics string
	for address := range strings.FieldsSeq(s.In(testcluster.System).Kubectl("get", "pods", "-l", "app.kubernetes.io/component=controller", "-o", "jsonpath={..status.podIP}")) {
		metrics += s.Exec("bare", "wget -qO- http://"+address+":8080/metrics")
	}
	assert.InDelta(t, 1, testcluster.Sum(metrics, `listener_csi_evictions_total{pod_namespace="`+s.Name+`"}`), 0)
	assert.InDelta(t, 2, testcluster.Sum(metrics, `listener_csi_address_changes_total{pod_namespace="`+s.Name+`"}`), 0)
	assert.Positive(t, testcluster.Sum(metrics, "listener_csi_outdated_volumes"))
}

func TestDescribeExplainsAWaitAndThePodStartsOnceItIsMended(t *testing.T) {
	s := story(t)
	class, silent := s.Name+"-later", s.Class(testcluster.ManualBalancer)
	s.Apply(`---
{apiVersion: v1, kind: Service, metadata: {name: conflict-listener}, spec: {ports: [{port: 80}]}}`)
	s.Create(
		testcluster.Server("class", testcluster.Ephemeral("listener-class="+class)),
		testcluster.Server("name", testcluster.Inline("listener-name=later")),
		testcluster.Server("conflict", testcluster.Inline(nodePort)),
		testcluster.Server("balancer", testcluster.Inline("listener-class="+silent)),
	)
	for object, words := range map[string]string{
		"pod/class":                  `ListenerClass "` + class + `" does not exist; the cluster has `,
		"pvc/class-listener":         `ListenerClass "` + class + `" does not exist; the cluster has `,
		"pod/name":                   `Listener "later" does not exist`,
		"pod/conflict":               `Service "conflict-listener" exists and does not belong to this Listener`,
		"listener/conflict-listener": `Service "conflict-listener" exists and does not belong to this Listener`,
		"pod/balancer":               "has no address yet",
	} {
		s.Eventually(func(c *assert.CollectT) {
			description, err := s.TryKubectl("describe", object)
			require.NoError(c, err)
			assert.Contains(c, description, words)
		})
	}

	s.Apply("---\n{apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerClass, metadata: {name: " + class + "}, spec: {serviceType: NodePort}}")
	s.Listener("later", "className: external-stable, "+httpPort)
	s.Delete(testcluster.Get[corev1.Service](s, "conflict-listener"))
	for _, pod := range []string{"class", "name", "conflict"} {
		s.Reach(pod)
	}

	// This load balancer gives no address until it has endpoints, and a pod has none until it has an address.
	testcluster.Edit(s, silent, func(c *v1alpha1.ListenerClass) { c.Spec.AdvertisedHost = "198.18.64.137" })
	s.AwaitPod("balancer")
	s.SetBalancer("balancer-listener", "198.18.64.137")
	s.Reach("balancer")
}

func TestGetAndExplain(t *testing.T) {
	s := story(t)
	behindBalancer(s, "198.18.64.138")
	table := s.Kubectl("get", "listener-csi")
	assert.Regexp(t, `/external-unstable +NodePort +HostnameConservative`, table)
	assert.Regexp(t, `/web-listener +\S+ +LoadBalancer +198.18.64.138 +http=8080 +True +Ready`, table)
	assert.Regexp(t, `/pod-\S+ +web +listener: 198.18.64.138 \(http=8080\) +True +Ready`, table)
	assert.Contains(t, s.Kubectl("explain", "listenerclass.spec.pinnedNodePorts"), "survives restarts")
}

func TestExamplesOfClassesAreValid(t *testing.T) {
	s := story(t)
	s.Kubectl("apply", "--dry-run=server", "--validate=strict", "-f", testcluster.Path("examples/classes"))
}

func TestEditorOfANamespaceCannotWriteAddresses(t *testing.T) {
	s := story(t)
	s.Kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	s.Kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	ours := v1alpha1.GroupVersion.WithResource
	s.Eventually(func(c *assert.CollectT) { assert.True(c, may(c, s, "editor", "create", ours("listeners"))) })
	assert.True(t, may(t, s, "viewer", "list", ours("podlisteners")))
	assert.False(t, may(t, s, "viewer", "create", ours("listeners")))
	for _, resource := range []schema.GroupVersionResource{
		ours("podlisteners"), ours("listeners/status"), ours("listenerclasses"),
		discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), corev1.SchemeGroupVersion.WithResource("pods/status"),
	} {
		for _, verb := range []string{"create", "update", "patch"} {
			assert.False(t, may(t, s, "editor", verb, resource), "%s %s", verb, resource.Resource)
		}
	}
}

// may asks the API server whether a user may do something in the namespace. A question that gets no answer, or that
// names no real resource, fails the test, and does not count as a denial.
func may(t require.TestingT, s *testcluster.Space, user, verb string, resource schema.GroupVersionResource) bool {
	name, subresource, _ := strings.Cut(resource.Resource, "/")
	_, err := s.Client.RESTMapper().KindFor(resource.GroupVersion().WithResource(name))
	require.NoError(t, err)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, Groups: []string{"system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.Name, Verb: verb, Group: resource.Group, Resource: name, Subresource: subresource},
	}}
	require.NoError(t, s.Client.Create(s.T.Context(), review))
	require.Empty(t, review.Status.EvaluationError)
	return review.Status.Allowed
}

func TestVolumeCannotReachAnotherNamespace(t *testing.T) {
	s, other := story(t), testcluster.New(t)
	other.Listener("db", "className: external-stable, "+httpPort)
	other.Create(testcluster.Server("victim", testcluster.Inline("listener-name=db")))
	victim := other.AwaitPod("victim")

	posing := testcluster.Inline("listener-name=db")
	posing.CSI.VolumeAttributes["csi.storage.k8s.io/pod.namespace"] = other.Name
	posing.CSI.VolumeAttributes["csi.storage.k8s.io/pod.uid"] = string(victim.UID)
	s.Create(testcluster.Server("posing", posing), testcluster.Server("path", testcluster.Inline("listener-name="+other.Name+"/db")))
	s.AwaitEvent("Pod/posing", v1alpha1.ReasonListenerNotFound, s.Name)
	s.AwaitEvent("Pod/path", v1alpha1.ReasonInvalidVolume, "cannot be an object's name")

	s.Listener("db", "className: external-stable, "+httpPort+
		", objectOverrides: [{apiVersion: v1, kind: Service, metadata: {name: db, namespace: "+other.Name+", labels: {taken: over}}}]")
	assert.NotEqual(t, other.Reach("victim"), s.Reach("posing"))
	assert.NotContains(t, testcluster.Get[corev1.Service](other, "db").Labels, "taken")
}

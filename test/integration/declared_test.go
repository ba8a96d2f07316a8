//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func awaitClass(s *testcluster.Space, name string, want v1alpha1.ListenerClassSpec) *v1alpha1.ListenerClass {
	s.T.Helper()
	return testcluster.Await(s, name, func(c *assert.CollectT, class *v1alpha1.ListenerClass) {
		assert.Equal(c, want.ServiceType, class.Spec.ServiceType)
		assert.Equal(c, want.ServiceAnnotations, class.Spec.ServiceAnnotations)
	})
}

func classWrites(t *testing.T) int {
	t.Helper()
	calls, err := testcluster.Calls(func(c testcluster.Call) bool { return c.IsWrite() && c.Resource() == "listenerclasses" })
	require.NoError(t, err)
	return len(calls)
}

func TestDeclaredClassesFollowTheirDeclaration(t *testing.T) {
	s := testcluster.New(t)
	defer restart(t)
	restart(t, `--listener-classes={"used": {"serviceType": "NodePort", "serviceAnnotations": {"a": "b"}}, "unused": {"serviceType": "ClusterIP"}}`)
	declared := v1alpha1.ListenerClassSpec{ServiceType: "NodePort", ServiceAnnotations: map[string]string{"a": "b"}}
	awaitClass(s, "used", declared)
	s.Listener("user", "className: used, ports: [{name: http, port: 80}]")

	// An edit or a deletion by hand is undone, and at rest nothing is written.
	testcluster.Edit(s, "used", func(c *v1alpha1.ListenerClass) { c.Spec.ServiceAnnotations["by"] = "hand" })
	s.Delete(awaitClass(s, "used", declared))
	awaitClass(s, "used", declared)
	awaitIdle(t)
	writes := classWrites(t)
	testcluster.Edit(s, "used", func(c *v1alpha1.ListenerClass) { c.Annotations = map[string]string{"note": "stays"} })
	awaitIdle(t)
	assert.Equal(t, writes, classWrites(t))

	// A copy under another name is the user's own.
	copied := awaitClass(s, "used", declared)
	copied.ObjectMeta = metav1.ObjectMeta{Name: s.Name, Labels: copied.Labels}
	s.Create(copied)
	awaitIdle(t)
	s.Delete(awaitClass(s, s.Name, declared))

	// A field that leaves the declaration leaves the class. A class that leaves it goes once nothing uses it.
	restart(t, `--listener-classes={"used": {"serviceType": "ClusterIP"}}`)
	assert.Equal(t, "stays", awaitClass(s, "used", v1alpha1.ListenerClassSpec{ServiceType: "ClusterIP"}).Annotations["note"])
	testcluster.AwaitGone[v1alpha1.ListenerClass](s, "unused")
	restart(t)
	_, err := testcluster.Find[v1alpha1.ListenerClass](s, "used")
	require.NoError(t, err)
	s.Delete(testcluster.Get[v1alpha1.Listener](s, "user"))
	testcluster.AwaitGone[v1alpha1.ListenerClass](s, "used")
}

func TestWithdrawnClassOutlastsARestartOfItsOnlyPod(t *testing.T) {
	s := alone(t)
	restart(t, `--listener-classes={"withdrawn": {"serviceType": "ClusterIP"}, "idle": {"serviceType": "ClusterIP"}}`)
	node := addNode(s, "a", "192.0.2.1")
	newPod := func() *corev1.Pod {
		return schedule(s, node, testcluster.Server("db-0", testcluster.Inline("listener-class=withdrawn")))
	}
	pod := newPod()
	start(s, pod)
	restart(t)
	kill(s, pod)
	testcluster.AwaitGone[v1alpha1.Listener](s, "db-0-listener")
	testcluster.AwaitGone[v1alpha1.ListenerClass](s, "idle")

	restart(t) // The next leader must know too that the class has just had a pod.
	pod = newPod()
	start(s, pod)
	awaitLastUsed := func(pattern string) {
		testcluster.Await(s, "withdrawn", func(c *assert.CollectT, class *v1alpha1.ListenerClass) {
			assert.Regexp(c, pattern, class.Annotations[v1alpha1.AnnotationLastUsed])
		})
	}
	awaitLastUsed("^now$")

	kill(s, pod)
	awaitLastUsed("Z$")
	s.Kubectl("annotate", "listenerclass/withdrawn", "--overwrite", v1alpha1.AnnotationLastUsed+"=2020-01-01T00:00:00Z")
	testcluster.AwaitGone[v1alpha1.ListenerClass](s, "withdrawn")
}

func TestDeclaredClassReplacesThePresetsUntilItIsWithdrawn(t *testing.T) {
	s := testcluster.New(t)
	defer awaitClass(s, "external-stable", v1alpha1.ListenerClassSpec{ServiceType: "LoadBalancer"})
	defer restart(t)
	restart(t, `--listener-classes={"external-stable": {"serviceType": "NodePort"}}`)
	awaitClass(s, "external-stable", v1alpha1.ListenerClassSpec{ServiceType: "NodePort"})
}

func TestRefusedDeclarationIsReportedAndStopsNothingElse(t *testing.T) {
	s := testcluster.New(t)
	defer testcluster.AwaitGone[v1alpha1.ListenerClass](s, "sound")
	defer restart(t)
	restart(t, `--listener-classes={"sound": {"serviceType": "ClusterIP"},
		"refused": {"serviceType": "NodePort", "sharedLoadBalancer": {"firstPort": 20000, "lastPort": 20009}}}`)
	s.Listener("waiting", "className: refused, ports: [{name: http, port: 80}]")
	s.AwaitEvent("Listener/waiting", v1alpha1.ReasonWriteRefused, "ListenerClass", "sharedLoadBalancer")
	awaitClass(s, "sound", v1alpha1.ListenerClassSpec{ServiceType: "ClusterIP"})
	// Its message lists the cluster's classes, so it would be written again in later tests that count writes.
	s.Delete(testcluster.Get[v1alpha1.Listener](s, "waiting"))
}

//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// writesDuring counts the controller's writes in a namespace for at least some seconds. On a busy machine, even a
// controller that never pauses writes little in that time. So the count also goes on until the controller has served 20
// changes elsewhere, one after the other. With no pauses, it would have repeated its write at least as often.
func writesDuring(s *testcluster.Space, window time.Duration) int {
	s.T.Helper()
	elsewhere := s.In(testcluster.New(s.T).Name)
	before, end := len(writesIn(s)), time.Now().Add(window)
	for i := range 20 {
		elsewhere.Listener("clock", fmt.Sprintf("className: cluster-internal, ports: [{name: tick, port: %d}]", 1000+i))
		elsewhere.AwaitListener("clock", v1alpha1.ReasonReady)
	}
	time.Sleep(time.Until(end))
	return len(writesIn(s)) - before
}

func TestRefusalThatDiffersEachTimeBacksOff(t *testing.T) {
	s := parallel(t)
	policy := intercept(s, "services", func(call int64) admissionv1.AdmissionResponse {
		return refuse(http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprint("no, says request ", call))
	})
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "no, says request")
	assert.LessOrEqual(t, writesDuring(s, 5*time.Second), 12)

	policy.off.Store(true)
	start(s, pod)
}

func TestFieldThatAWebhookOverridesIsReportedAndNotFought(t *testing.T) {
	s := parallel(t)
	intercept(s, "services", func(call int64) admissionv1.AdmissionResponse {
		return mutate(fmt.Sprintf(`[{"op": "add", "path": "/metadata/annotations/scheme", "value": "internal"},
			{"op": "add", "path": "/metadata/annotations/seen", "value": "%d"}]`, call))
	})
	class := s.Class("{serviceType: ClusterIP, serviceAnnotations: {scheme: public}}")
	start(s, schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class))))
	assert.LessOrEqual(t, writesDuring(s, 5*time.Second), 12)
	s.AwaitEvent("Pod/web", v1alpha1.ReasonFieldOverridden, `Service "web-listener"`, "annotation scheme")
	assert.Len(t, s.AwaitListener("web-listener", v1alpha1.ReasonReady).Status.Warnings, 1)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceAnnotations["scheme"] = "internal" })
	testcluster.Await(s, "web-listener", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Empty(c, l.Status.Warnings) })
}

func TestAnotherControllerThatInsistsIsReportedAndNotFought(t *testing.T) {
	s := alone(t) // Nothing else may take the node port while the Service is without it.
	s.Listener("db", "className: external-unstable, "+httpPort)
	published := s.AwaitListener("db", v1alpha1.ReasonWaitingForPods).Status.NodePorts
	before := len(writesIn(s))
	s.Eventually(func(c *assert.CollectT) {
		_, err := s.TryKubectl("patch", "service/db", "--patch", `{"spec": {"type": "ClusterIP"}}`)
		require.NoError(c, err)
		events, err := s.Events("Listener/db", v1alpha1.ReasonFieldOverridden)
		require.NoError(c, err)
		require.NotEmpty(c, events)
		assert.Contains(c, events[0].Message, "spec.type")
	})
	assert.LessOrEqual(t, len(writesIn(s))-before, 25)
	assert.Equal(t, published, s.AwaitListener("db", v1alpha1.ReasonWaitingForPods).Status.NodePorts)
}

func TestEveryRefusedWriteIsAnEventOnThePod(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"persistentvolumes", "listeners", "pods", "services", "listeners/status", "podlisteners"} {
		t.Run(resource, func(t *testing.T) {
			s := parallel(t)
			policy := intercept(s, resource, func(int64) admissionv1.AdmissionResponse {
				return refuse(http.StatusForbidden, metav1.StatusReasonForbidden, "not on a Friday")
			})
			s.Create(testcluster.Claim("web", internal))
			pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Claimed("web")))
			s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "not on a Friday")
			policy.off.Store(true)
			start(s, pod)
		})
	}
}

// A conflict usually means that the cache is behind, and is worth no word. One that lasts is a refusal like any other.
func TestLastingConflictOrNotFoundBacksOffAndIsReported(t *testing.T) {
	t.Parallel()
	for code, reason := range map[int32]metav1.StatusReason{http.StatusConflict: metav1.StatusReasonConflict, http.StatusNotFound: metav1.StatusReasonNotFound} {
		t.Run(string(reason), func(t *testing.T) {
			s := parallel(t)
			policy := intercept(s, "services", func(int64) admissionv1.AdmissionResponse { return refuse(code, reason, "no such cost centre") })
			s.Listener("db", "className: cluster-internal, "+httpPort)
			s.AwaitListener("db", v1alpha1.ReasonWriteRefused, "no such cost centre")
			assert.LessOrEqual(t, writesDuring(s, 3*time.Second), 2)
			policy.off.Store(true)
			s.AwaitListener("db", v1alpha1.ReasonReady)
		})
	}
}

func TestAddressOfADeletedServiceIsNotPublished(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("db", "className: "+s.Class(testcluster.ManualBalancer)+", "+httpPort)
	s.SetBalancer("db", "203.0.113.1")
	s.AwaitListener("db", v1alpha1.ReasonReady)

	busy := intercept(s, "services", func(int64) admissionv1.AdmissionResponse {
		return refuse(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "try later")
	})
	s.Delete(testcluster.Get[corev1.Service](s, "db"))
	awaitHosts(s, "db")
	busy.off.Store(true)
	s.SetBalancer("db", "203.0.113.2")
	start(s, schedule(s, node, testcluster.Server("first", testcluster.Inline("listener-name=db"))))

	// While the status cannot follow, it names the old address, and no new pod may be given that.
	frozen := intercept(s, "listeners/status", func(int64) admissionv1.AdmissionResponse {
		return refuse(http.StatusForbidden, metav1.StatusReasonForbidden, "frozen")
	})
	s.Delete(testcluster.Get[corev1.Service](s, "db"))
	s.SetBalancer("db", "203.0.113.3")
	s.AwaitEvent("Listener/db", v1alpha1.ReasonWriteRefused, "frozen")
	pod := schedule(s, node, testcluster.Server("second", testcluster.Inline("listener-name=db")))
	s.AwaitEvent("Pod/second", v1alpha1.ReasonWriteRefused, "frozen")
	_, err := testcluster.Find[v1alpha1.PodListeners](s, v1alpha1.PodListenersName(pod.UID))
	assert.ErrorContains(t, err, "not found")
	frozen.off.Store(true)
	assert.Equal(t, "203.0.113.3", start(s, pod).IngressAddresses[0].Address)
}

// The webhook stands in for OpenShift's admission of pods.
func TestLabelThatOpenShiftRefusesNamesTheFix(t *testing.T) {
	s := parallel(t)
	intercept(s, "pods", func(int64) admissionv1.AdmissionResponse {
		return refuse(http.StatusForbidden, metav1.StatusReasonForbidden,
			`unable to validate against any security context constraint: [provider "anyuid": Forbidden: not usable by user or serviceaccount]`)
	})
	schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "SecurityContextConstraints", "through a Deployment or StatefulSet")
}

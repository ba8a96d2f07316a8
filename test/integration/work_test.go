//go:build integration

package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// callsFor returns the calls in a test's namespace and those without a namespace. The objects of earlier tests stay, because no
// controller empties a deleted namespace here, and their timers cause calls minutes later.
func callsFor(s *testcluster.Space) []testcluster.Call {
	s.T.Helper()
	calls, err := testcluster.Calls(func(c testcluster.Call) bool {
		return !c.IsRoutine() && c.Verb != "watch" && (c.ObjectRef.Namespace == s.Name || c.ObjectRef.Namespace == "")
	})
	require.NoError(s.T, err)
	return calls
}

func TestNewVolumeCostsFewCalls(t *testing.T) {
	s := alone(t)
	node := addNode(s, "a", "192.0.2.1")
	for name, options := range map[string][]string{
		"cluster-ip": {internal},
		"node-port":  {"listener-class=external-unstable"},
		"same-port":  {"listener-class=external-unstable", "same-port=true"},
		"pinned":     {"listener-class=" + s.Class("{serviceType: NodePort, pinnedNodePorts: true}")},
		"balancer":   {"listener-class=" + s.Class(testcluster.ManualBalancer)},
	} {
		awaitIdle(t)
		before := len(callsFor(s))
		s.Create(testcluster.Claim(name, options...))
		pod := schedule(s, node, testcluster.Server(name, testcluster.Claimed(name)))
		if name == "balancer" {
			s.AwaitPodListeners(pod, v1alpha1.ReasonWaitingForLoadBalancer)
			s.SetBalancer(name, "203.0.113.1")
		}
		start(s, pod)
		awaitIdle(t)
		calls := callsFor(s)[before:]
		assert.LessOrEqual(t, len(calls), 8, "%s: %v", name, calls)
		for _, call := range calls {
			assert.True(t, call.IsWrite(), "%s reads past the cache: %v", name, call)
		}
	}

	before := len(callsFor(s))
	restart(t)
	for _, call := range callsFor(s)[before:] {
		assert.False(t, call.IsWrite() && call.ResponseStatus.Code < 300, "a restart writes: %v", call)
	}
}

func TestNewInlineVolumeHasItsStatusWrittenOnce(t *testing.T) {
	s := parallel(t)
	node, pod := addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class=external-unstable"))
	s.Create(pod)
	testcluster.Await(s, "web-listener", func(*assert.CollectT, *corev1.Service) {})
	require.NoError(t, s.Client.SubResource("binding").Create(t.Context(), pod, &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: node.Name}}))
	start(s, pod)
	awaitHosts(s, "web-listener", "192.0.2.1")

	// A pod that finds no node does not leave its Listener without a status.
	s.Create(testcluster.Server("pending", testcluster.Inline("listener-class=external-unstable")))
	s.AwaitListener("pending-listener", v1alpha1.ReasonWaitingForPods)

	var written []string
	for _, call := range writesIn(s) {
		if slices.Contains([]string{"web", "web-listener", v1alpha1.PodListenersName(pod.UID)}, call.ObjectRef.Name) {
			written = append(written, call.Resource())
		}
	}
	assert.ElementsMatch(t, []string{"listeners", "pods", "services", "listeners/status", "podlisteners"}, written)
}

func TestOneChangeWakesOnlyWhatItConcerns(t *testing.T) {
	s := alone(t)
	busy, quiet := addNode(s, "busy", "192.0.2.1"), addNode(s, "quiet", "192.0.2.2")
	for i := range 30 {
		schedule(s, busy, testcluster.Server(fmt.Sprint("web-", i), testcluster.Inline(internal)))
	}
	pod := schedule(s, quiet, testcluster.Server("one", testcluster.Inline("listener-class=external-unstable")))
	start(s, pod)
	other := schedule(s, busy, testcluster.Server("other", corev1.VolumeSource{}))

	// A timer left from earlier work may fire in one round. A change that wakes us would do so in every round.
	before, after := 0.0, awaitIdle(t)
	for round := 0; before != after; round++ {
		require.Less(t, round, 10, "changes of no concern cause %v reconciles", after-before)
		testcluster.EditStatus(s, busy.Name, func(n *corev1.Node) {
			heartbeat := metav1.NewTime(time.Now().Add(time.Duration(round) * time.Second))
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: heartbeat}}
		})
		testcluster.EditStatus(s, other.Name, func(p *corev1.Pod) {
			p.Status.Phase, p.Status.PodIP, p.Status.PodIPs = corev1.PodRunning, fmt.Sprint("198.19.0.", 2+round), nil
		})
		testcluster.EditStatus(s, pod.Name, func(p *corev1.Pod) { p.Status.Message = fmt.Sprint("of no concern ", round) })
		s.Create(plainService(fmt.Sprint("unrelated-", round), corev1.ServicePort{Port: 80}))
		before, after = after, awaitIdle(t)
	}

	testcluster.EditStatus(s, quiet.Name, func(n *corev1.Node) { n.Status.Addresses[0].Address = "192.0.2.3" })
	awaitPodHosts(s, pod, "192.0.2.3")
	assert.Less(t, awaitIdle(t)-after, 15.0)
}

func TestUpdateOfPodListenersSparesTheAPIServerItsFieldTracking(t *testing.T) {
	s := parallel(t)
	class := s.Class("serviceType: ClusterIP")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonReady)

	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.AdvertisedHost = "web.example.com" })
	awaitPodHosts(s, pod, "web.example.com")
	assert.Empty(t, s.AwaitPodListeners(pod, v1alpha1.ReasonReady).ManagedFields)
}

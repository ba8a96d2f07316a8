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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func terminating(c require.TestingT, s *testcluster.Space) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(c, s.Client.List(s.T.Context(), &pods, client.InNamespace(s.Name)))
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp == nil })
}

// noneMoreEvicted watches for longer than the second after which a waiting pod looks again.
func noneMoreEvicted(s *testcluster.Space, already int) {
	s.T.Helper()
	time.Sleep(1500 * time.Millisecond)
	require.Len(s.T, terminating(s.T, s), already)
}

func startReplica(s *testcluster.Space, node *corev1.Node, name, class string) *corev1.Pod {
	pod := schedule(s, node, inSet(testcluster.Server(name, testcluster.Inline("listener-class="+class, "on-address-change=Restart"))))
	s.AwaitPodListeners(pod, v1alpha1.ReasonReady)
	return pod
}

// runReplica starts a replica that has been running for longer than outlast goes back.
func runReplica(s *testcluster.Space, node *corev1.Node, name, class string) *corev1.Pod {
	pod := startReplica(s, node, name, class)
	setRunning(s, pod, time.Now().Add(-2*time.Minute), corev1.ConditionTrue)
	return pod
}

// outlast waits until a pod is outdated, and has it seem that it has been so for a minute.
func outlast(s *testcluster.Space, pod *corev1.Pod) {
	s.T.Helper()
	name := v1alpha1.PodListenersName(pod.UID)
	testcluster.Await(s, name, func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		assert.NotEmpty(c, p.Spec.Listeners["listener"].StartedWith)
	})
	testcluster.Edit(s, name, func(p *v1alpha1.PodListeners) {
		p.Spec.Listeners["listener"].ChangedAt.Time = time.Now().Add(-time.Minute)
	})
}

func TestWorkloadRestartsOnePodAtATime(t *testing.T) {
	s := parallel(t)
	node, class := addNode(s, "a", "192.0.2.1"), s.Class("serviceType: ClusterIP")
	runPlugin(s, node)
	var pods []*corev1.Pod
	for i := range 3 {
		pods = append(pods, runReplica(s, node, fmt.Sprint("db-", i), class))
	}
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.AdvertisedHost = "{pod}.example.com" })
	for _, pod := range pods {
		outlast(s, pod)
	}

	for range 3 {
		s.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, terminating(c, s)) })
		noneMoreEvicted(s, 1)
		evicted := terminating(t, s)[0]
		awaitLogged(s, "Evicted Pod "+evicted.Name+`: volume "listener" asks for a restart, and its address changed from `)
		kill(s, &evicted)
		noneMoreEvicted(s, 0)
		replacement := startReplica(s, node, evicted.Name, class)
		setRunning(s, replacement, time.Now(), corev1.ConditionFalse)
		noneMoreEvicted(s, 0)
		setRunning(s, replacement, time.Now(), corev1.ConditionTrue)
	}
	noneMoreEvicted(s, 0)
}

func TestNoEvictionWhileTheNodeHasNoPlugin(t *testing.T) {
	s := parallel(t)
	node, class := addNode(s, "a", "192.0.2.1"), s.Class("serviceType: ClusterIP")
	pod := runReplica(s, node, "db-0", class)
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.AdvertisedHost = "db.example.com" })
	outlast(s, pod)
	s.AwaitEvent("Pod/db-0", "RestartBlocked", "driver", node.Name)
	require.Empty(t, terminating(t, s))

	runPlugin(s, node)
	s.AwaitEvent("Pod/db-0", "Restarting")
}

// k3s takes the nodes out of a load balancer's status, one after the other, whenever its ports change.
func TestOnlyAnAddressThatStaysGoneEvicts(t *testing.T) {
	s := parallel(t)
	const a, b = "203.0.113.1", "203.0.113.2"
	node := addNode(s, "a", "192.0.2.1")
	runPlugin(s, node)
	s.Listener("db", "className: "+s.Class(testcluster.ManualBalancer)+", "+httpPort)
	s.SetBalancer("db", a, b)
	pod := schedule(s, node, inSet(testcluster.Server("db-0", testcluster.Inline("listener-name=db", "on-address-change=Restart"))))
	start(s, pod)
	awaitSeen(s, pod)

	for _, left := range []string{b, a} {
		s.SetBalancer("db", left)
		awaitOutdated(s, pod, left, true)
		noneMoreEvicted(s, 0)
	}
	s.SetBalancer("db", a, b)
	awaitPodHosts(s, pod, a, b)
	s.NoEvent("Pod/db-0", "RestartBlocked")

	// No event ends this wait.
	s.SetBalancer("db", b)
	awaitOutdated(s, pod, b, true)
	testcluster.Edit(s, v1alpha1.PodListenersName(pod.UID), func(p *v1alpha1.PodListeners) {
		p.Spec.Listeners["listener"].ChangedAt.Time = time.Now().Add(3*time.Second - volume.GoneForGood)
	})
	s.AwaitEvent("Pod/db-0", "Restarting")
}

func TestRestartThatChangesTheAddressDoesNotLoopUnderAnyLeader(t *testing.T) {
	s := alone(t)
	node, class := addNode(s, "a", "192.0.2.1"), s.Class(testcluster.ManualBalancer)
	runPlugin(s, node)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.SetBalancer("db", "203.0.113.1")
	loseAddress := func(round int) *corev1.Pod {
		pod := schedule(s, node, inSet(testcluster.Server("db-0", testcluster.Inline("listener-name=db", "on-address-change= restart"))))
		start(s, pod)
		awaitSeen(s, pod)
		s.SetBalancer("db", fmt.Sprint("203.0.113.", round+2))
		outlast(s, pod)
		return pod
	}
	for round := range 3 {
		if round == 1 {
			restart(t) // The workload has no pod at this moment.
		}
		pod := loseAddress(round)
		s.Eventually(func(c *assert.CollectT) { assert.Len(c, terminating(c, s), 1) })
		kill(s, pod)
	}
	pod := loseAddress(3)
	s.AwaitEvent("Pod/db-0", "RestartBlocked", "3 restarts in a row")
	awaitMetric(s, `listener_csi_evictions_total{pod_namespace="`+s.Name+`"}`, 2)
	awaitMetric(s, `listener_csi_address_changes_total{pod_namespace="`+s.Name+`"}`, 3)

	// A count that was last raised long ago holds too.
	testcluster.Edit(s, "listener-restarts-uid-of-set", func(o *corev1.ConfigMap) {
		assert.Equal(t, pod.OwnerReferences[0].UID, o.OwnerReferences[0].UID)
		o.Data["roundBegan"], o.Data["lastEviction"] = "2020-01-01T00:00:00Z", "2020-01-01T00:00:00Z"
	})
	restart(t)
	require.Empty(t, terminating(t, s))
}

func awaitOutdated(s *testcluster.Space, pod *corev1.Pod, host string, want bool) {
	s.T.Helper()
	testcluster.Await(s, v1alpha1.PodListenersName(pod.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		entry := p.Spec.Listeners["listener"]
		assert.Equal(c, []string{host}, hosts(entry.IngressAddresses))
		assert.Equal(c, want, volume.Outdated(entry))
		assert.Empty(c, entry.Superseded)
	})
}

func TestPodIsOutdatedOnlyIfItMayHaveReadTheOldAddress(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	runPlugin(s, node)
	move := func(ip, bootID string) {
		testcluster.EditStatus(s, node.Name, func(n *corev1.Node) {
			n.Status.Addresses[0].Address, n.Status.NodeInfo.BootID = ip, bootID
		})
	}
	move("192.0.2.1", "first")
	newPod := func(name string) *corev1.Pod {
		pod := schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-class=external-unstable")))
		s.AwaitPodListeners(pod, v1alpha1.ReasonReady)
		return pod
	}
	early, late := newPod("early"), newPod("late")

	// The address changes while neither pod's status shows a container.
	before := time.Now()
	move("192.0.2.2", "first")
	awaitPodHosts(s, early, "192.0.2.2")
	awaitPodHosts(s, late, "192.0.2.2")
	setRunning(s, early, before, corev1.ConditionTrue)
	lateStart := time.Now().Add(time.Second)
	setRunning(s, late, lateStart, corev1.ConditionTrue)
	awaitOutdated(s, early, "192.0.2.2", true)
	awaitOutdated(s, late, "192.0.2.2", false)
	s.AwaitEvent("Pod/early", "AddressChanged", "from 192.0.2.1")
	s.NoEvent("Pod/late", "AddressChanged")

	// A container that starts again reads the new address.
	setRunning(s, early, time.Now().Add(time.Second), corev1.ConditionTrue)
	awaitOutdated(s, early, "192.0.2.2", false)

	// After a reboot the status still shows the containers that it has ended.
	move("192.0.2.3", "second")
	awaitOutdated(s, late, "192.0.2.3", false)
	s.NoEvent("Pod/late", "AddressChanged")

	// The controller is so late after a reboot that the node plugin has let the container start again on the old address.
	time.Sleep(time.Until(lateStart))
	testcluster.EditStatus(s, late.Name, func(p *corev1.Pod) { p.Status.ContainerStatuses[0].RestartCount = 1 })
	awaitSeen(s, late)
	move("192.0.2.4", "third")
	awaitOutdated(s, late, "192.0.2.4", true)
}

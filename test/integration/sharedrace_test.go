//go:build integration

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// watchPublishedPorts notes every number that a Listener of the namespace publishes, however briefly. The function that
// it returns gives the Listeners that have published each.
func watchPublishedPorts(s *testcluster.Space) (stop func() map[int32][]string) {
	w, err := s.Client.Watch(s.T.Context(), &v1alpha1.ListenerList{}, client.InNamespace(s.Name))
	require.NoError(s.T, err)
	holders, ended := map[int32][]string{}, make(chan struct{})
	go func() {
		defer close(ended)
		for event := range w.ResultChan() {
			if l, ok := event.Object.(*v1alpha1.Listener); ok && len(l.Status.IngressAddresses) > 0 {
				if number := l.Status.IngressAddresses[0].Ports["http"]; !slices.Contains(holders[number], l.Name) {
					holders[number] = append(holders[number], l.Name)
				}
			}
		}
	}()
	return func() map[int32][]string {
		w.Stop()
		<-ended
		return holders
	}
}

// Two controllers work at once for a while, as when an old leader has not noticed that its lease is gone.
func TestHundredPodsGetDistinctSharedPortsThroughAChangeOfLeader(t *testing.T) {
	s := alone(t)
	node, class := addNode(s, "a", "192.0.2.1"), sharedClass(s, "firstPort: 20000, lastPort: 20999")
	awaitIdle(t)
	old := running
	var err error
	running, err = startController(account)
	require.NoError(t, err)
	awaitIdle(t)

	stopWatching := watchPublishedPorts(s)
	var pods []*corev1.Pod
	for i := range 100 {
		pods = append(pods, schedule(s, node, testcluster.Server(fmt.Sprint("web-", i), testcluster.Inline("listener-class="+class))))
		if i == 70 {
			s.Eventually(func(c *assert.CollectT) { assert.Greater(c, len(routes(c, s)), 20) })
			require.NoError(t, old.process.Process.Kill())
			require.Error(t, old.process.Wait())
		}
	}
	want := map[int32]string{}
	for _, pod := range pods {
		want[s.AwaitPodListeners(pod, v1alpha1.ReasonReady).Spec.Listeners["listener"].IngressAddresses[0].Ports["http"]] = pod.Name + "-listener 8080"
	}
	require.Len(t, want, 100)
	awaitRoutes(s, want)
	published := stopWatching()
	assert.NotEmpty(t, published)
	for number, listeners := range published {
		assert.Len(t, listeners, 1, "the Listeners that have published %d", number)
	}
	awaitIdle(t)
	written := slices.DeleteFunc(writesIn(s), func(c testcluster.Call) bool {
		return c.Resource() != "services" || !strings.HasPrefix(c.ObjectRef.Name, class) || c.ResponseStatus.Code >= 300
	})
	assert.LessOrEqual(t, len(written), 15, "ports are opened ten at a time: %v", written)
	forgetSharedPorts(s)
}

// forgetSharedPorts deletes what the garbage collector would, so that no later test sees the controller clean up.
func forgetSharedPorts(s *testcluster.Space) {
	s.T.Helper()
	for _, kind := range []client.Object{&corev1.Pod{}, &v1alpha1.Listener{}} {
		require.NoError(s.T, s.Client.DeleteAllOf(s.T.Context(), kind, client.InNamespace(s.Name), client.GracePeriodSeconds(0)))
	}
	awaitIdle(s.T.(*testing.T))
	for _, kind := range []client.Object{&v1alpha1.Listener{}, &discoveryv1.EndpointSlice{}, &corev1.Service{}, &corev1.ConfigMap{}} {
		require.NoError(s.T, s.Client.DeleteAllOf(s.T.Context(), kind, client.InNamespace(s.Name)))
	}
}

func TestFreedNumberOutlivesTheController(t *testing.T) {
	s := alone(t)
	node, class := addNode(s, "a", "192.0.2.1"), sharedClass(s, tenNumbers)
	run := func(name string) (*corev1.Pod, int32) {
		pod := schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-class="+class)))
		return pod, start(s, pod).IngressAddresses[0].Ports["http"]
	}
	pod, number := run("db")
	kill(s, pod)
	awaitRoutes(s, map[int32]string{})
	restart(t)
	_, others := run("other")
	assert.NotEqual(t, number, others)
	_, again := run("db")
	assert.Equal(t, number, again)
	forgetSharedPorts(s)
}

func TestSharedPortsAfterARestoreInAnyOrder(t *testing.T) {
	s := alone(t)
	node, class := addNode(s, "a", "192.0.2.1"), sharedClass(s, tenNumbers)
	// A restore goes by name, so it brings these back in the reverse order of their numbers.
	s.Listener("joined", "className: "+class+", "+httpPort)
	start(s, schedule(s, node, testcluster.Server("joined", testcluster.Inline("listener-name=joined"))))
	for _, name := range []string{"b", "a"} {
		start(s, schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-class="+class))))
	}
	original := map[int32]string{20000: "joined 8080 joined@198.19.0.1:8080", 20001: "b-listener 8080 b@198.19.0.1:8080", 20002: "a-listener 8080 a@198.19.0.1:8080"}
	awaitRoutes(s, original)
	awaitIdle(t)
	backup := map[string][]client.Object{
		"services": s.BackUp(&corev1.ServiceList{}), "listeners": s.BackUp(&v1alpha1.ListenerList{}),
		"pods": s.BackUp(&corev1.PodList{}), "slices": s.BackUp(&discoveryv1.EndpointSliceList{}), "configmaps": s.BackUp(&corev1.ConfigMapList{}),
	}

	for order, keepsNumbers := range map[string]bool{
		"configmaps pods services listeners": true, // Velero's
		"listeners services pods":            true,
		"pods services slices listeners":     false,
	} {
		forgetSharedPorts(s)
		s = alone(t)
		stopWatching := watchPublishedPorts(s)
		for kind := range strings.FieldsSeq(order) {
			for _, object := range backup[kind] {
				object = testcluster.Exported(object)
				object.SetNamespace(s.Name)
				require.NoError(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), object)), order)
			}
			awaitIdle(t)
		}
		// No pod runs yet, so the IPs in the backup could only be those of strangers.
		s.Eventually(func(c *assert.CollectT) {
			assert.NotContains(c, strings.Join(slices.Collect(maps.Values(routes(c, s))), ""), "@", order)
		})
		restored := map[int32]string{}
		for _, name := range []string{"joined", "a", "b"} {
			entry := start(s, testcluster.Get[corev1.Pod](s, name))
			restored[entry.IngressAddresses[0].Ports["http"]] = fmt.Sprintf("%s 8080 %s@198.19.0.1:8080", entry.ListenerName, name)
		}
		awaitRoutes(s, restored)
		assert.Len(t, restored, 3, order)
		if keepsNumbers {
			assert.Equal(t, original, restored, order)
		}
		for number, listeners := range stopWatching() {
			assert.Len(t, listeners, 1, "%s: the Listeners that have published %d", order, number)
		}
	}

	// The tool that has restored the load balancer manages its ports too, and spare ones must close all the same.
	forgetSharedPorts(s)
	s = alone(t)
	for _, object := range slices.Concat(backup["services"], backup["listeners"]) {
		s.Create(testcluster.Exported(object))
	}
	awaitRoutes(s, map[int32]string{20000: "joined 8080", 20001: "b-listener 8080", 20002: "a-listener 8080"})
	editRange(s, class, 20000, 20004)
	testcluster.Await(s, class+"-shared-1", func(c *assert.CollectT, balancer *corev1.Service) { assert.Len(c, balancer.Spec.Ports, 5) })
	forgetSharedPorts(s)
}

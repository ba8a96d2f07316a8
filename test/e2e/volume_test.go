//go:build cluster

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestEveryKindOfVolumeIsReachedAndLeavesNothing(t *testing.T) {
	s := story(t)
	claim := testcluster.Claim("plain", nodePort)
	s.Create(claim)
	var pods []*corev1.Pod
	for name, volume := range map[string]corev1.VolumeSource{
		"inline":    testcluster.Inline(nodePort),
		"ephemeral": testcluster.Ephemeral(balancer),
		"claimed":   testcluster.Claimed("plain"),
	} {
		pod := testcluster.Server(name, volume)
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), FSGroup: new(int64(1000))}
		s.Create(pod)
		pods = append(pods, pod)
	}
	for _, pod := range pods {
		s.Reach(pod.Name)
		s.AwaitEvent("Pod/"+pod.Name, "Started")
		s.NoEvent("Pod/"+pod.Name, "FailedMount")
		require.Len(t, testcluster.VolumeDirs(pod), 1)
	}
	_, err := testcluster.Fetch(t.Context(), &http.Transport{}, "http://"+s.AwaitPod("inline").Status.PodIP+":8080")
	require.Error(t, err, "the outside client must have no way to a pod's own address")

	s.Delete(claim, pods[0], pods[1], pods[2])
	s.AwaitNothingLeft(pods...)
}

func TestPodsShareAListenerByName(t *testing.T) {
	s := story(t)
	s.Listener("shared", "className: external-unstable, "+httpPort)
	s.Create(
		testcluster.OnNode("node-1", testcluster.Server("a", testcluster.Inline("listener-name=shared"))),
		testcluster.OnNode("node-2", testcluster.Server("b", testcluster.Ephemeral("listener-name=shared"))),
	)
	port := s.AwaitListener("shared", v1alpha1.ReasonReady).Status.NodePorts["http"]
	assert.Equal(t, fmt.Sprint("198.18.0.11:", port), s.Reach("a"))
	assert.Equal(t, fmt.Sprint("198.18.0.12:", port), s.Reach("b"))
	assert.Equal(t, "198.18.0.12\n", s.Exec("b", "ls /listener/addresses/"))
}

func TestClusterIPNameResolvesInside(t *testing.T) {
	s := story(t)
	s.Create(testcluster.Server("web", testcluster.Inline("listener-class=cluster-internal")), testcluster.Server("client", testcluster.Inline(nodePort)))
	s.AwaitPod("web")
	endpoint := s.Endpoint("web")
	assert.Equal(t, "web-listener."+s.Name+".svc.cluster.local:8080", endpoint)
	s.AwaitOutput("client", "timeout 3 wget -qO- http://"+endpoint, "web")
}

func TestPersistentListenerKeepsItsAddress(t *testing.T) {
	s := story(t)
	s.Create(
		testcluster.Persistent("balanced", 1, balancer),
		testcluster.Persistent("pinned", 1, "listener-class="+s.Class("{serviceType: NodePort, pinnedNodePorts: true}")),
	)
	for _, name := range []string{"balanced-0", "pinned-0"} {
		endpoint := s.Reach(name)
		for range 2 {
			old := s.AwaitPod(name)
			s.Delete(old)
			s.AwaitPod(name, old)
			assert.Equal(t, endpoint, s.Reach(name))
		}
	}
}

func TestSharedPinnedListenerKeepsBothAddressesThroughARestart(t *testing.T) {
	s := story(t)
	s.Listener("shared", "className: "+s.Class("{serviceType: NodePort, pinnedNodePorts: true}")+", "+httpPort)
	for i, name := range []string{"a", "b"} {
		set := testcluster.Persistent(name, 1, "listener-name=shared")
		set.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint("node-", i+1)}
		s.Create(set)
		s.Reach(name + "-0")
	}
	before := testcluster.Await(s, "shared", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Len(c, l.Status.IngressAddresses, 2) })
	old := s.AwaitPod("a-0")
	s.Delete(old)
	s.AwaitPod("a-0", old)
	assert.Equal(t, before.ResourceVersion, testcluster.Get[v1alpha1.Listener](s, "shared").ResourceVersion)
}

// HBase, HDFS and Kafka do this: each new pod takes the name of a Listener that is still being collected.
func TestStatefulSetWithAnEphemeralVolumeRestartsTwentyTimes(t *testing.T) {
	s := story(t)
	class := s.Class("serviceType: NodePort")
	setClass := func(spec v1alpha1.ListenerClassSpec) {
		testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec = spec })
	}
	set := testcluster.StatefulSet(testcluster.Server("db", testcluster.Ephemeral("listener-class="+class)), 1)
	s.Create(set)
	pods := []*corev1.Pod{s.AwaitPod("db-0")}
	for round := range 19 {
		if round == 10 {
			setClass(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeLoadBalancer, LoadBalancerClass: new("example.com/never")})
			s.Delete(pods[round])
			waiting := testcluster.Await(s, "db-0", func(c *assert.CollectT, p *corev1.Pod) { assert.NotEqual(c, pods[round].UID, p.UID) })
			s.AwaitPodListeners(waiting, v1alpha1.ReasonWaitingForLoadBalancer)
			s.Delete(waiting)
			setClass(v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort})
			pods[round] = waiting
		} else {
			s.Delete(pods[round])
		}
		pods = append(pods, s.AwaitPod("db-0", pods...))
		s.Reach("db-0")
	}
	failures, err := s.Events("Pod/db-0", "FailedMount")
	require.NoError(t, err)
	for _, event := range failures {
		assert.Equal(t, pods[10].UID, event.InvolvedObject.UID, "only the pod that waited may fail to mount: %s", event.Message)
	}
	s.Delete(set)
	s.AwaitNothingLeft(pods...)
}

func TestPodDeletedWhileItWaitsDoesNotHoldUpItsSuccessor(t *testing.T) {
	s := story(t)
	s.Create(testcluster.Persistent("db", 1, "listener-class="+s.Class(testcluster.ManualBalancer)))
	s.AwaitEvent("Pod/db-0", v1alpha1.ReasonWaitingForLoadBalancer)
	waiting := testcluster.Get[corev1.Pod](s, "db-0")
	s.Delete(waiting)
	s.AwaitEvent("Pod/db-0", "FailedMount", v1alpha1.ReasonPodTerminating)
	s.SetBalancer("listener-db-0", "198.18.64.140")
	s.AwaitPod("db-0", waiting)
	s.Reach("db-0")
}

func TestDeletedListenerAndServiceComeBackAtThePublishedPort(t *testing.T) {
	s := story(t)
	s.Listener("shared", "className: external-unstable, "+httpPort)
	s.Create(testcluster.Server("by-name", testcluster.Inline("listener-name=shared")), testcluster.Server("by-class", testcluster.Ephemeral(nodePort)))
	byName, byClass := s.Reach("by-name"), s.Reach("by-class")

	for _, kind := range []string{"service", "listener"} {
		old := testcluster.Get[corev1.Service](s, "shared")
		s.Kubectl("delete", kind, "shared", "by-class-listener")
		s.Listener("shared", "className: external-unstable, "+httpPort)
		testcluster.Await(s, "shared", func(c *assert.CollectT, o *corev1.Service) { assert.NotEqual(c, old.UID, o.UID) })
		for name, endpoint := range map[string]string{"shared": byName, "by-class-listener": byClass} {
			assert.Contains(t, endpoint, fmt.Sprint(":", s.AwaitListener(name, v1alpha1.ReasonReady).Status.NodePorts["http"]))
		}
		assert.Equal(t, byName, s.Reach("by-name"))
		assert.Equal(t, byClass, s.Reach("by-class"))
	}
}

func TestSamePortWorksOnEveryServiceType(t *testing.T) {
	s := story(t)
	for _, class := range []string{"external-unstable", "external-stable", "cluster-internal"} {
		s.Create(testcluster.Server(class, testcluster.Inline("listener-class="+class, "same-port=true")))
	}
	for _, pod := range []string{"external-unstable", "external-stable", "cluster-internal"} {
		s.AwaitPod(pod)
		s.AwaitOutput(pod, `. /listener/listener.env; timeout 3 wget -qO- "http://127.0.0.1:$LISTENER_PORT_HTTP"`, pod)
	}
	assert.NotContains(t, s.Reach("external-unstable"), ":8080")
	assert.Contains(t, s.Reach("external-stable"), ":8080")
}

func TestDualStack(t *testing.T) {
	s := story(t)
	for name, class := range map[string]string{
		"six":  "{serviceType: NodePort, serviceOverrides: {spec: {ipFamilies: [IPv6]}}}",
		"four": "{serviceType: NodePort}",
		"both": "{serviceType: LoadBalancer, serviceOverrides: {spec: {ipFamilyPolicy: RequireDualStack}}}",
	} {
		s.Create(testcluster.OnNode("node-2", testcluster.Server(name, testcluster.Inline("listener-class="+s.Class(class)))))
	}
	assert.Contains(t, s.Reach("four"), "198.18.0.12:")
	endpoint := s.Reach("six")
	assert.Contains(t, endpoint, "[fd18::12]:")
	s.AwaitOutput("six", `. /listener/listener.env; echo "$LISTENER_ENDPOINT_HTTP"`, endpoint)

	addresses := s.AwaitListener("both-listener", v1alpha1.ReasonReady).Status.IngressAddresses
	require.Len(t, addresses, 2)
	s.Reach("both")
	s.AwaitAnswer("["+addresses[1].Address+"]:8080", "both")
}

//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// overriding returns a pod that mounts the claim "db", and overrides its options.
func overriding(name string, options ...string) *corev1.Pod {
	pod := testcluster.Server(name, testcluster.Claimed("db"))
	testcluster.Override(&pod.ObjectMeta, options...)
	return pod
}

// bind does for the claim "db" what the PV controller would, and returns the name of its PersistentVolume.
func bind(s *testcluster.Space) (pv string) {
	testcluster.Edit(s, "db", func(c *corev1.PersistentVolumeClaim) {
		pv = "pvc-" + string(c.UID)
		c.Spec.VolumeName = pv
	})
	return pv
}

func TestPinComesAndGoesWithTheClassOnThePod(t *testing.T) {
	s := parallel(t)
	node, pinning := addNode(s, "a", "192.0.2.1"), "listener-class="+s.Class("{serviceType: NodePort, pinnedNodePorts: true}")
	s.Create(testcluster.Claim("db", internal))
	var first *v1alpha1.Listener
	for _, step := range []struct {
		options  []string
		way, pin string
	}{
		{[]string{pinning}, "NodePort", node.Name},
		{nil, "ClusterIP", ""},
		{[]string{pinning}, "NodePort", node.Name},
		{[]string{"listener-class=external-unstable"}, "NodePort", ""},
	} {
		pod := schedule(s, node, overriding("db", step.options...))
		start(s, pod)
		l := s.AwaitListener("db", v1alpha1.ReasonReady)
		if first == nil {
			first = l
		}
		assert.Equal(t, first.UID, l.UID)
		assert.Equal(t, step.way, l.Status.Type)
		testcluster.Await(s, bind(s), func(c *assert.CollectT, pv *corev1.PersistentVolume) {
			assert.Equal(c, step.pin, volume.PinnedNode(pv))
			assert.Equal(c, "cluster-internal", pv.Spec.CSI.VolumeAttributes[v1alpha1.OptionListenerClass])
		})
		kill(s, pod)
	}
	s.AwaitEvent("PersistentVolumeClaim/db", "PinReleased", "a class that does not pin it")
}

func TestClaimWhoseOwnClassIsGoneIsServedByTheClassOnThePod(t *testing.T) {
	s := parallel(t)
	s.Create(testcluster.Claim("db", "listener-class=retired"))
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), overriding("db", "listener-class="+s.Name))
	s.AwaitEvent("Pod/db", v1alpha1.ReasonClassNotFound, `"`+s.Name+`" does not exist`)
	s.Apply("---\n{apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerClass, metadata: {name: $NAMESPACE}, spec: {serviceType: ClusterIP}}")
	start(s, pod)
}

func TestPodThatJoinsAnotherListenerLeavesNoneBehind(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("db", internal))
	pod := schedule(s, node, overriding("db"))
	start(s, pod)
	bind(s)
	kill(s, pod)

	pod = schedule(s, node, overriding("db", "listener-name=front"))
	s.AwaitPodListeners(pod, v1alpha1.ReasonListenerNotFound)
	s.AwaitListener("db", v1alpha1.ReasonReady)
	s.Listener("front", "className: cluster-internal, "+httpPort)
	assert.Equal(t, "front", start(s, pod).ListenerName)
	testcluster.AwaitGone[v1alpha1.Listener](s, "db")

	kill(s, pod)
	assert.Equal(t, "db", start(s, schedule(s, node, overriding("db"))).ListenerName)
}

func TestOverrideGivesNoWayToExposeAnotherPod(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("db", internal))
	owner := schedule(s, node, overriding("owner"))
	start(s, owner)
	s.AwaitPodListeners(schedule(s, node, overriding("sharer", "listener-class=external-unstable")), v1alpha1.ReasonInvalidVolume, `also mounted by pod "owner"`, "Recreate")
	assert.Equal(t, "cluster-internal", s.AwaitListener("db", v1alpha1.ReasonReady).Spec.ClassName)

	// A volume that joins a Listener gets one of its own from a class, and does not change the one that it named.
	s.Listener("front", "className: cluster-internal, "+httpPort)
	joiner := testcluster.Server("joiner", testcluster.Inline("listener-name=front"))
	testcluster.Override(&joiner.ObjectMeta, "listener-class=external-unstable")
	assert.Equal(t, "joiner-listener", start(s, schedule(s, node, joiner)).ListenerName)
	assert.Equal(t, "cluster-internal", s.AwaitListener("front", v1alpha1.ReasonReady).Spec.ClassName)

	kill(s, owner)
	assert.Equal(t, v1alpha1.ScopeNode, start(s, testcluster.Get[corev1.Pod](s, "sharer")).Scope)
}

func TestFileWithAMistake(t *testing.T) {
	s := parallel(t)
	pod := testcluster.Server("db", testcluster.Inline("listener-class="+s.Class(testcluster.ManualBalancer), "file.good=${listener.address}"))
	pod.Annotations = map[string]string{"listner.listeners.stackable.tech/launcher": "true"}
	edit := func(text string) {
		testcluster.Edit(s, "db", func(p *corev1.Pod) { testcluster.Override(&p.ObjectMeta, "file.edited="+text) })
	}
	testcluster.Override(&pod.ObjectMeta, "file.edited=${listener.port.htp}")
	schedule(s, addNode(s, "a", "192.0.2.1"), pod)
	s.SetBalancer("db-listener", "203.0.113.1")
	assert.Empty(t, s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidVolume, "file.edited", "listener.port.http").Spec.Listeners)
	s.AwaitEvent("Pod/db", v1alpha1.ReasonSettingIgnored, "listner.", "one of: listener")
	edit("${listener.endpoint.http}")
	start(s, pod)

	edit("${listener.endpoint.htp}")
	s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidVolume, "keeps its last good files")
	s.SetBalancer("db-listener", "203.0.113.2")
	testcluster.Await(s, v1alpha1.PodListenersName(pod.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		assert.Equal(c, map[string]string{"good": "203.0.113.2", "edited": "203.0.113.1:8080"}, p.Spec.Extras["listener"].Files)
	})
}

func TestVolumeThatOnlyReadsAgainLeavesNoListenerBehind(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("db", readsDB))
	pod := schedule(s, node, overriding("db", internal))
	s.AwaitListener("db", v1alpha1.ReasonReady)
	bind(s)
	kill(s, pod)
	schedule(s, node, overriding("db"))
	testcluster.AwaitGone[v1alpha1.Listener](s, "db")
}

func TestPinOfTheClassOnThePodIsNoAddressOfTheListenerThatTheClaimNames(t *testing.T) {
	s := parallel(t)
	s.Listener("front", "className: external-unstable, "+httpPort)
	s.Create(testcluster.Claim("db", "listener-name=front"))
	pinned := addNode(s, "a", "192.0.2.1")
	start(s, schedule(s, pinned, overriding("db", "listener-class="+s.Class("{serviceType: NodePort, pinnedNodePorts: true}"))))
	testcluster.Await(s, bind(s), func(c *assert.CollectT, pv *corev1.PersistentVolume) {
		assert.Equal(c, pinned.Name, volume.PinnedNode(pv))
	})

	start(s, schedule(s, addNode(s, "b", "192.0.2.2"), testcluster.Server("joiner", testcluster.Inline("listener-name=front"))))
	testcluster.Await(s, "front", func(c *assert.CollectT, l *v1alpha1.Listener) {
		require.Len(c, l.Status.IngressAddresses, 1)
		assert.Equal(c, "192.0.2.2", l.Status.IngressAddresses[0].Address)
	})
}

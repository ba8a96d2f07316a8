//go:build integration

package integration

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// withClaimOfDB returns a pod with the host name that a StatefulSet gives db-0, and with that pod's claim.
func withClaimOfDB(name string) *corev1.Pod {
	pod := testcluster.Server(name, testcluster.Claimed("listener-db-0"))
	pod.Spec.Hostname = "db-0"
	return pod
}

func TestCopyOfAPodHasNoSayInItsListener(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("listener-db-0", internal))
	original := withClaimOfDB("db-0")
	testcluster.Override(&original.ObjectMeta, "listener-class=external-unstable")
	told := start(s, schedule(s, node, original))
	l := s.AwaitListener("listener-db-0", v1alpha1.ReasonReady)
	label := v1alpha1.MountLabel(l.UID)

	// The copy has the original's labels, not its annotations, and one more port.
	copied := withClaimOfDB("db-debug")
	copied.Labels = maps.Clone(testcluster.Get[corev1.Pod](s, "db-0").Labels)
	assert.Contains(t, copied.Labels, label)
	copied.Spec.Containers[0].Ports = append(copied.Spec.Containers[0].Ports, corev1.ContainerPort{Name: "debugger", ContainerPort: 5005})
	assert.Equal(t, told.IngressAddresses, start(s, schedule(s, node, copied)).IngressAddresses)
	assert.NotContains(t, testcluster.Get[corev1.Pod](s, "db-debug").Labels, label)
	s.AwaitEvent("Pod/db-debug", v1alpha1.ReasonPodNotSelected, `only to pod "db-0"`)

	kill(s, original)
	assert.Equal(t, l.Spec, s.AwaitListener(l.Name, v1alpha1.ReasonWaitingForPods).Spec)
	assert.Contains(t, start(s, schedule(s, node, withClaimOfDB("db-0"))).IngressAddresses[0].Address, ".svc.", "the successor is back on the claim's class")
	assert.NotContains(t, testcluster.Get[corev1.Pod](s, "db-debug").Labels, label)
}

func TestClaimOfAStatefulSetLeadsToNoOtherWorkload(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("front", "className: cluster-internal, "+httpPort)
	label := v1alpha1.MountLabel(s.AwaitListener("front", v1alpha1.ReasonReady).UID)
	s.Create(testcluster.Claim("listener-db-0", "listener-name=front"))
	start(s, schedule(s, node, testcluster.Server("backup", testcluster.Claimed("listener-db-0"))))
	assert.Contains(t, testcluster.Get[corev1.Pod](s, "backup").Labels, label, "with no StatefulSet, the claim is a plain one")

	s.Create(testcluster.Persistent("db", 0, "listener-name=front"))
	testcluster.Await(s, "backup", func(c *assert.CollectT, pod *corev1.Pod) { assert.NotContains(c, pod.Labels, label) })
	s.AwaitEvent("Pod/backup", v1alpha1.ReasonPodNotSelected, `only to pod "db-0"`)
}

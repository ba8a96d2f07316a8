//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const ownSeat = "listener-name=seat-{ordinal}"

// replica returns a pod of a StatefulSet as a restore from backup brings it back: with its labels, and with no owner.
func replica(name string, volume corev1.VolumeSource) *corev1.Pod {
	pod := testcluster.Server(name, volume)
	pod.Labels[appsv1.StatefulSetPodNameLabel] = name
	return pod
}

// makeEphemeralClaim does what Kubernetes does for a pod with a generic ephemeral volume.
func makeEphemeralClaim(s *testcluster.Space, pod *corev1.Pod) {
	claim := testcluster.Claim(pod.Name + "-listener")
	claim.Namespace, claim.Annotations = s.Name, pod.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Annotations
	require.NoError(s.T, controllerutil.SetControllerReference(pod, claim, s.Client.Scheme()))
	s.Create(claim)
}

func TestReplicaStartsOnceItsSeatIsWritten(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	const typed = "Listener-Name= Seat-{ Ordinal } "
	claim := testcluster.Claim("listener-db-2-12", typed)
	s.Create(claim)
	pods := map[string]*corev1.Pod{
		"seat-10": schedule(s, node, replica("db-2-10", testcluster.Inline(typed))),
		"seat-11": schedule(s, node, replica("db-2-11", testcluster.Ephemeral(typed))),
		"seat-12": schedule(s, node, replica("db-2-12", testcluster.Claimed(claim.Name))),
	}
	makeEphemeralClaim(s, pods["seat-11"])
	for seat, pod := range pods {
		s.AwaitPodListeners(pod, v1alpha1.ReasonListenerNotFound, fmt.Sprintf("Listener %q does not exist", seat))
	}
	s.AwaitEvent("PersistentVolumeClaim/"+claim.Name, v1alpha1.ReasonListenerNotFound, `"seat-12"`)

	for seat, pod := range pods {
		s.Listener(seat, "className: cluster-internal, "+httpPort)
		assert.Equal(t, seat, start(s, pod).ListenerName)
		label := v1alpha1.MountLabel(testcluster.Get[v1alpha1.Listener](s, seat).UID)
		assert.Equal(t, seat, testcluster.Get[corev1.Pod](s, pod.Name).Labels[label])
		s.NoEvent("Pod/"+pod.Name, v1alpha1.ReasonSettingIgnored)
	}
	pv := testcluster.Get[corev1.PersistentVolume](s, volume.PersistentVolumeName(claim))
	assert.Equal(t, testcluster.Options("listener-name=seat-12"), pv.Spec.CSI.VolumeAttributes)
	assert.Equal(t, "seat-12", pv.Labels[v1alpha1.LabelListenerName])
}

func TestPodWithoutAnOrdinalIsToldSo(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("seat-0", "className: cluster-internal, "+httpPort)
	schedule(s, node, testcluster.Server("inline-0", testcluster.Inline(ownSeat)))
	makeEphemeralClaim(s, schedule(s, node, testcluster.Server("ephemeral-0", testcluster.Ephemeral(ownSeat))))
	s.Create(testcluster.Claim("plain-0", ownSeat))
	sharing := schedule(s, node, replica("db-0", testcluster.Claimed("plain-0")))
	for object, words := range map[string]string{
		"Pod/inline-0":    `pod "inline-0" has no ordinal`,
		"Pod/ephemeral-0": `pod "ephemeral-0" has no ordinal`,
		"Pod/db-0":        `claim "plain-0" has no ordinal`,

		"PersistentVolumeClaim/ephemeral-0-listener": `pod "ephemeral-0" has no ordinal`,
		"PersistentVolumeClaim/plain-0":              `claim "plain-0" has no ordinal`,
	} {
		s.AwaitEvent(object, v1alpha1.ReasonInvalidVolume, words, "write the Listener's name in full")
	}

	testcluster.Edit(s, "plain-0", func(c *corev1.PersistentVolumeClaim) { c.Annotations[v1alpha1.OptionListenerName] = "seat-0" })
	assert.Equal(t, "seat-0", start(s, sharing).ListenerName)
}

func TestSeatOutlastsTheReleaseOfItsPinAndARestore(t *testing.T) {
	s := parallel(t)
	lost, spare := addNode(s, "lost", "192.0.2.1"), addNode(s, "spare", "192.0.2.2")
	seat := "className: " + s.Class(releasing) + ", " + httpPort
	s.Listener("seat-3", seat)
	claim := testcluster.Claim("listener-db-3", ownSeat)
	s.Create(claim)
	pod := schedule(s, lost, replica("db-3", testcluster.Claimed(claim.Name)))
	ports := start(s, pod).IngressAddresses[0].Ports
	pinned := testcluster.Get[corev1.PersistentVolume](s, volume.PersistentVolumeName(claim))
	require.Equal(t, lost.Name, volume.PinnedNode(pinned))
	testcluster.Edit(s, claim.Name, func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = pinned.Name })

	// The volume is made again while the claim has no pod to take the ordinal from.
	kill(s, pod)
	s.Delete(lost)
	testcluster.Await(s, pinned.Name, func(c *assert.CollectT, pv *corev1.PersistentVolume) {
		assert.NotEqual(c, pinned.UID, pv.UID)
		assert.Equal(c, "seat-3", pv.Spec.CSI.VolumeAttributes[v1alpha1.OptionListenerName])
	})
	pod = schedule(s, spare, replica("db-3", testcluster.Claimed(claim.Name)))
	assert.Equal(t, []v1alpha1.IngressAddress{{Address: "192.0.2.2", AddressType: "IP", Ports: ports}}, start(s, pod).IngressAddresses)
	awaitHosts(s, "seat-3", "192.0.2.2")

	// The backup has no PersistentVolume, and its Listener comes back last.
	claims, pods := s.BackUp(&corev1.PersistentVolumeClaimList{}), s.BackUp(&corev1.PodList{})
	kill(s, pod)
	deleteNow(s, "pvc/"+claim.Name)
	deleteNow(s, "pv/"+pinned.Name)
	restored := testcluster.New(t)
	restored.Create(append(claims, pods...)...)
	pod = testcluster.Get[corev1.Pod](restored, "db-3")
	restored.AwaitPodListeners(pod, v1alpha1.ReasonListenerNotFound, `"seat-3"`)
	restored.Listener("seat-3", seat)
	assert.Equal(t, "seat-3", start(restored, pod).ListenerName)
}

package volume

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestPodListeners(t *testing.T) {
	pod := fixture.Parse[corev1.Pod](t, "metadata: {name: db-0, namespace: db, uid: abcd}, spec: {nodeName: node-a}")
	problem := explain.Broken("ListenerNotFound", explain.Listener("web"), "it is missing").WithFix("create it").OfVolume("rpc")
	waiting := PodListeners(pod, &v1alpha1.PodListeners{}, v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{}}, problem, fixture.Now)
	fixture.AssertFields(t, `
		metadata: {name: pod-abcd, namespace: db, labels: {listeners.stackable.tech/node: node-a},
			ownerReferences: [{apiVersion: v1, kind: Pod, name: db-0, uid: abcd}]},
		spec: {listeners: {}},
		status: {
			problem: {volume: rpc, reason: ListenerNotFound, cause: it is missing, fix: create it, object: {kind: Listener, name: web}, needsPerson: true},
			conditions: [{type: Ready, status: "False", reason: ListenerNotFound, message: 'volume "rpc": it is missing; create it',
			observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, waiting)

	waiting.UID, waiting.Generation = "stored", 1
	entries := map[string]v1alpha1.PodListener{"rpc": fixture.EntryAt(t, "a b"), "admin": fixture.EntryAt(t, "c:81")}
	ready := PodListeners(pod, waiting, v1alpha1.PodListenersSpec{Listeners: entries}, nil, fixture.Now)
	assert.Equal(t, entries, ready.Spec.Listeners)
	assert.Equal(t, "admin: c (http=81); rpc: a (http=80)", ready.Status.EndpointSummary)
	assert.Nil(t, ready.Status.Problem)
	require.Len(t, ready.Status.Conditions, 1)
	assert.Equal(t, "Ready", ready.Status.Conditions[0].Reason)
	assert.EqualValues(t, 2, ready.Status.Conditions[0].ObservedGeneration)

	ready.Generation = 2
	assert.Equal(t, ready, PodListeners(pod, ready, v1alpha1.PodListenersSpec{Listeners: entries}, nil, fixture.Now), "at rest there is nothing to write")
}

func TestProblemThatWasStoredWithoutItsDataGetsIt(t *testing.T) {
	pod := fixture.Parse[corev1.Pod](t, "metadata: {name: db-0, namespace: db, uid: abcd}, spec: {nodeName: node-a}")
	problem, entries := ListenerNotFound("db", "web"), map[string]v1alpha1.PodListener{}
	live := PodListeners(pod, &v1alpha1.PodListeners{}, v1alpha1.PodListenersSpec{Listeners: entries}, problem, fixture.Now)
	live.UID, live.Generation, live.Status.Problem = "stored", 1, nil
	assert.Equal(t, problem.ForPod(), PodListeners(pod, live, v1alpha1.PodListenersSpec{Listeners: entries}, problem, fixture.Now).Status.Problem)
}

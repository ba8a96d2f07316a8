package testcluster

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Eventually waits until check passes. check must not call the methods of s that end the test.
func (s *Space) Eventually(check func(*assert.CollectT)) {
	s.T.Helper()
	require.EventuallyWithT(s.T, check, s.Patience, s.Pause)
}

// Await waits until an object exists and passes check.
func Await[T any, P Object[T]](s *Space, name string, check func(*assert.CollectT, P)) P {
	s.T.Helper()
	var object P
	s.Eventually(func(c *assert.CollectT) {
		found, err := Find[T, P](s, name)
		require.NoError(c, err)
		check(c, found)
		object = found
	})
	return object
}

// Get waits until an object exists.
func Get[T any, P Object[T]](s *Space, name string) P {
	s.T.Helper()
	return Await(s, name, func(*assert.CollectT, P) {})
}

// AwaitGone waits until there is no object of a name.
func AwaitGone[T any, P Object[T]](s *Space, name string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		_, err := Find[T, P](s, name)
		assert.True(c, apierrors.IsNotFound(err), "%T %s is still there", P(nil), name)
	})
}

// AwaitListener waits until a Listener's current spec has this reason, with a message that holds each of words.
func (s *Space) AwaitListener(name, reason string, words ...string) *v1alpha1.Listener {
	s.T.Helper()
	return Await(s, name, func(c *assert.CollectT, l *v1alpha1.Listener) {
		checkReady(c, l, l.Status.Conditions, reason, words)
	})
}

// AwaitGroup is AwaitListener for a ListenerGroup.
func (s *Space) AwaitGroup(name, reason string, words ...string) *v1alpha1.ListenerGroup {
	s.T.Helper()
	return Await(s, name, func(c *assert.CollectT, g *v1alpha1.ListenerGroup) {
		checkReady(c, g, g.Status.Conditions, reason, words)
	})
}

// AwaitPodListeners is AwaitListener for the PodListeners of a pod.
func (s *Space) AwaitPodListeners(pod *corev1.Pod, reason string, words ...string) *v1alpha1.PodListeners {
	s.T.Helper()
	return Await(s, v1alpha1.PodListenersName(pod.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		checkReady(c, p, p.Status.Conditions, reason, words)
	})
}

func checkReady(c *assert.CollectT, object metav1.Object, conditions []metav1.Condition, reason string, words []string) {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	require.NotNil(c, ready, "no Ready condition")
	assert.Equal(c, reason, ready.Reason, ready.Message)
	assert.Equal(c, object.GetGeneration(), ready.ObservedGeneration)
	for _, word := range words {
		assert.Contains(c, ready.Message, word)
	}
}

// Events returns the Events with a reason on an object, which is written as in "Pod/web-0".
func (s *Space) Events(object, reason string) ([]corev1.Event, error) {
	var events corev1.EventList
	err := s.Client.List(s.T.Context(), &events, client.InNamespace(s.Name), client.MatchingFields{"reason": reason})
	return slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.InvolvedObject.Kind+"/"+e.InvolvedObject.Name != object }), err
}

// NoEvent checks that the controller has given an object no Event with a reason. For an Event of kubelet, first await
// one that kubelet sends later.
func (s *Space) NoEvent(object, reason string) {
	s.T.Helper()
	s.awaitQueuedEvents()
	events, err := s.Events(object, reason)
	require.NoError(s.T, err)
	assert.Empty(s.T, events)
}

// awaitQueuedEvents waits until the API server has every Event that the controller has recorded so far. The controller
// sends them from one queue, in order. So this provokes one more, with a pod that has an option and no listener volume.
func (s *Space) awaitQueuedEvents() {
	s.T.Helper()
	marker := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-marker-", Annotations: Options("listener-class=none")},
		Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "idle", Image: "busybox:1"}}},
	}
	s.Create(marker)
	s.AwaitEvent("Pod/"+marker.Name, v1alpha1.ReasonSettingIgnored)
	s.Delete(marker)
}

// AwaitEvent waits until the Events with a reason on an object hold each of words.
func (s *Space) AwaitEvent(object, reason string, words ...string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		events, err := s.Events(object, reason)
		require.NoError(c, err)
		require.NotEmpty(c, events, "no %s Event on %s", reason, object)
		var messages []string
		for _, e := range events {
			messages = append(messages, e.Message)
		}
		for _, word := range words {
			assert.Contains(c, strings.Join(messages, "\n"), word)
		}
	})
}

// AwaitPod waits until a pod is ready, and is none of the predecessors.
func (s *Space) AwaitPod(name string, predecessors ...*corev1.Pod) *corev1.Pod {
	s.T.Helper()
	return Await(s, name, func(c *assert.CollectT, pod *corev1.Pod) {
		assert.False(c, slices.ContainsFunc(predecessors, func(p *corev1.Pod) bool { return p.UID == pod.UID }), "pod %s has not been replaced", name)
		assert.True(c, IsReady(pod), "pod %s is not ready", name)
	})
}

// IsReady reports whether a pod is ready and not terminating.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

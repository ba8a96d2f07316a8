package loop

import (
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// testQueue must be called under synctest, because a key is added to the queue in the background.
func testQueue(t *testing.T) *queue {
	q := newQueue("")
	t.Cleanup(q.ShutDown)
	return q
}

// drain reconciles the keys that are queued now, and returns their names.
func drain(q *queue) (names []string) {
	synctest.Wait()
	for range q.Len() {
		request, _ := q.Get()
		q.begin(request.NamespacedName)
		names = append(names, request.Name)
		q.Done(request)
	}
	for range names {
		q.end()
	}
	return names
}

// podsTrigger wakes the key of each pod.
func podsTrigger(pods ...*corev1.Pod) Trigger {
	return Trigger{keys: func(chosen func(client.Object) bool) iter.Seq[Key] {
		return slices.Values(Keys(slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return !chosen(p) })...))
	}}
}

func podInPhase(name string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PodStatus{Phase: phase}}
}

func TestSweepQueuesWaitingPodsAtOnceAndEachOtherKeyInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := podsTrigger(podInPhase("a", corev1.PodRunning), podInPhase("b", corev1.PodRunning), podInPhase("waiting", corev1.PodPending))
		first, second, shared := testQueue(t), testQueue(t), make(turns, 1)
		go first.runSweep(t.Context(), []Trigger{pods, pods}, shared)
		synctest.Wait()
		go second.runSweep(t.Context(), []Trigger{podsTrigger(podInPhase("c", corev1.PodRunning))}, shared)

		assert.Empty(t, drain(second))
		assert.Equal(t, []string{"waiting", "a"}, drain(first))
		assert.Empty(t, drain(first))
		assert.Equal(t, []string{"c"}, drain(second))
		assert.Equal(t, []string{"b"}, drain(first))
		assert.Empty(t, drain(first))
	})
}

// Only the later sweep hears when a reconcile ends, so the earlier one would hold each of its turns for sweepPatience.
func TestLaterSweepTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := podsTrigger(podInPhase("a", corev1.PodRunning), podInPhase("b", corev1.PodRunning), podInPhase("c", corev1.PodRunning))
		q, shared := testQueue(t), make(turns, 1)
		for range 2 {
			go q.runSweep(t.Context(), []Trigger{pods}, shared)
			synctest.Wait()
		}
		time.Sleep(sweepPatience)

		assert.Equal(t, []string{"a", "b", "c"}, slices.Concat(drain(q), drain(q), drain(q)))
	})
}

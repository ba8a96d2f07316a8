package pod

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestWhoseTurnItIs(t *testing.T) {
	changed := metav1.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)
	at := func(offset time.Duration) metav1.Time { return metav1.NewTime(changed.Add(offset)) }
	pod := func(uid types.UID, born time.Duration, ready corev1.ConditionStatus) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: at(born)},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	next, leaving := pod("next", -time.Hour, corev1.ConditionTrue), pod("last", -time.Hour, corev1.ConditionTrue)
	leaving.DeletionTimestamp = new(at(time.Second))
	evicted := restartHistory{podsAtEviction: []types.UID{"last", "next", "other"}, evictedAt: at(time.Second).Time}
	for name, row := range map[string]struct {
		other   *corev1.Pod
		history restartHistory
		waits   bool
	}{
		"the first pod":                            {pod("other", -time.Hour, corev1.ConditionTrue), restartHistory{}, false},
		"another was unready before the change":    {pod("other", -time.Second, corev1.ConditionFalse), restartHistory{}, false},
		"the cache has yet to show the eviction":   {pod("last", -time.Hour, corev1.ConditionTrue), evicted, true},
		"the replacement is not born":              {pod("other", -time.Hour, corev1.ConditionTrue), evicted, true},
		"a peer was born in the eviction's second": {pod("other", time.Second, corev1.ConditionTrue), evicted, true},
		"the replacement is not ready":             {pod("new", 5*time.Second, corev1.ConditionFalse), evicted, true},
		"the replacement is ready":                 {pod("new", 5*time.Second, corev1.ConditionTrue), evicted, false},
		"a new leader finds a pod leaving":         {leaving, restartHistory{}, true},
		"a new leader finds a pod starting":        {pod("new", 5*time.Second, corev1.ConditionFalse), restartHistory{}, true},
	} {
		pods := []*corev1.Pod{next, row.other}
		assert.Equal(t, row.waits, mustWait(next, pods, row.history, &changed, at(time.Minute).Time), name)
		assert.False(t, mustWait(next, pods, row.history, &changed, at(turnPatience+time.Minute).Time), "the wait is bounded: %s", name)
	}
}

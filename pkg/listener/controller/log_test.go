package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cachetesting "k8s.io/client-go/tools/cache/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// lead makes r a new leader whose cache holds l, and returns the source of that cache.
func lead(t *testing.T, r *listenerReconciler, l *v1alpha1.Listener) *cachetesting.FakeControllerSource {
	var source *cachetesting.FakeControllerSource
	r.store.listeners, source = watchedTable(t, &v1alpha1.Listener{}, l.DeepCopy())
	r.store.services, _ = watchedTable(t, &corev1.Service{})
	r.store.volumes, _ = watchedTable(t, &corev1.PersistentVolume{})
	r.leader = &leader{}
	r.leader.begin(t.Context())
	require.NoError(t, r.logOthersDeletions())
	return source
}

func assertOneLine(t *testing.T, logged func() []string, words string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(logged()) > 0 }, deadline, tick, "nothing was logged")
	assert.Never(t, func() bool { return len(logged()) > 1 }, 10*tick, tick, "it was logged twice")
	assert.Contains(t, logged()[0], words)
}

func TestDeletionIsLoggedOnceIfTheWatchOvertakesTheAnswer(t *testing.T) {
	for name, row := range map[string]struct {
		answer error
		reason string
	}{
		"we delete it":            {nil, "it is not needed"},
		"somebody else is faster": {apierrors.NewNotFound(schema.GroupResource{}, "web"), "somebody else deleted it"},
		"its name is reused too":  {apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("another UID")), "somebody else deleted it"},
	} {
		t.Run(name, func(t *testing.T) {
			logged, l := captureLog(t), fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			var source *cachetesting.FakeControllerSource
			ctx, r := stubbedReconciler(t, func(client.Object) error {
				source.Delete(l.DeepCopy())
				time.Sleep(10 * tick) // This gives the watch time to report the deletion.
				return row.answer
			})
			source = lead(t, r, l)
			err := r.remove(ctx, explain.KindListener, l, "it is not needed")
			assert.Equal(t, apierrors.IsConflict(row.answer), err != nil, "error: %v", err)
			assertOneLine(t, logged, row.reason)
		})
	}
}

func TestDeletionThatAnEarlierLeaderMayHaveBegunBlamesNobody(t *testing.T) {
	for reason, began := range map[string]time.Duration{"its deletion began at": -time.Minute, "somebody else deleted it": time.Minute} {
		t.Run(reason, func(t *testing.T) {
			logged, l := captureLog(t), fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			l.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(began)))
			_, r := stubbedReconciler(t, nil)
			lead(t, r, l).Delete(l)
			assertOneLine(t, logged, reason)
		})
	}
}

package lifetime

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
	"github.com/listener-csi/listener-csi/test/fixture/stub"
)

// lead returns the writer of a new leader that logs deletions.
func lead(t *testing.T, informers stub.Informers, answer func(client.Object) error) *write.Writer {
	r, leader := stubbed(t, informers, answer), &loop.Leader{}
	leader.Begin(t.Context())
	require.NoError(t, logOthersDeletions(r.store, r.write, r.lookup, leader))
	return r.write
}

func assertOneLine(t *testing.T, logged func() []string, words string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(logged()) > 0 }, stub.Deadline, stub.Tick, "nothing was logged")
	assert.Never(t, func() bool { return len(logged()) > 1 }, 10*stub.Tick, stub.Tick, "it was logged twice")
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
			logged, l := stub.CaptureLog(t), fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			informers := stub.NewInformers(t, l.DeepCopy())
			w := lead(t, informers, func(client.Object) error {
				informers.Source(l).Delete(l.DeepCopy())
				time.Sleep(10 * stub.Tick) // This gives the watch time to report the deletion.
				return row.answer
			})
			err := w.Remove(t.Context(), &loop.Result{}, l, "it is not needed")
			assert.Equal(t, apierrors.IsConflict(row.answer), err != nil, "error: %v", err)
			assertOneLine(t, logged, row.reason)
		})
	}
}

func TestDeletionThatAnEarlierLeaderMayHaveBegunBlamesNobody(t *testing.T) {
	for reason, began := range map[string]time.Duration{"its deletion began at": -time.Minute, "somebody else deleted it": time.Minute} {
		t.Run(reason, func(t *testing.T) {
			logged, l := stub.CaptureLog(t), fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: abcd}")
			l.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(began)))
			informers := stub.NewInformers(t, l.DeepCopy())
			lead(t, informers, nil)
			informers.Source(l).Delete(l)
			assertOneLine(t, logged, reason)
		})
	}
}

package write

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/record"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Between two terms of one replica, another leader may have reported that the problem was resolved.
func TestProblemIsReportedOnceInEachTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := record.NewFakeRecorder(10)
		events := NewEvents(recorder, &loop.Leader{})
		problem := &explain.Problem{Reason: v1alpha1.ReasonNameConflict, NeedsPerson: true}

		for terms := 1; terms <= 2; terms++ {
			events.leader.Begin(t.Context())
			for range 3 {
				time.Sleep(time.Second)
				events.Report(&loop.Result{}, &v1alpha1.Listener{}, problem)
				time.Sleep(time.Second)
			}
			assert.Len(t, recorder.Events, terms)
		}
	})
}

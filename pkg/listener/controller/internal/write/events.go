package write

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ReasonUnclaimed is the reason of the Event on a Listener or Service that has lost its owner, and that nothing has come back for.
const ReasonUnclaimed = "Unclaimed"

const (
	// BriefWait is how long a problem that usually ends by itself may last before it gets an Event.
	BriefWait = 2 * time.Second
	// remindAfter is how often the Event of a lasting problem is repeated, because Events expire after an hour.
	remindAfter = 20 * time.Minute
)

// trouble records since when an object has had problems, and which problem was last reported.
type trouble struct {
	since      time.Time
	reported   explain.Problem // in the last Event
	reportedAt time.Time
}

// Events tells users about problems through Events, once each.
type Events struct {
	record.EventRecorder

	leader   *loop.Leader
	troubles *utilcache.Expiring // types.UID → trouble
	warnings *utilcache.Expiring // givenWarning → struct{}
}

// givenWarning is a warning that an object has lately been given.
type givenWarning struct {
	object  types.UID
	message string
}

// NewRecorder returns a recorder that sends Events until ctx ends.
func NewRecorder(ctx context.Context, mgr manager.Manager) (record.EventRecorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	// The events.k8s.io recorder is not used, because it merges Events that have the same reason and keeps only the
	// first message. A second change of address would then be lost.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: ControllerName}), nil
}

// NewEvents returns Events that report each problem once in each of a leader's terms.
func NewEvents(recorder record.EventRecorder, leader *loop.Leader) *Events {
	return &Events{EventRecorder: recorder, leader: leader, troubles: utilcache.NewExpiring(), warnings: utilcache.NewExpiring()}
}

// Report puts an object's problem, or the end of it, in an Event, and does so again while the problem lasts.
func (e *Events) Report(result *loop.Result, object client.Object, problem *explain.Problem) {
	remembered, _ := e.troubles.Get(object.GetUID())
	t, known := remembered.(trouble)
	// WaitingForPods is not worth an Event, because every NodePort Listener has it until its first pod runs. Released is no
	// trouble, and may last for ever.
	if problem == nil || problem.Reason == v1alpha1.ReasonWaitingForPods || problem.Reason == v1alpha1.ReasonReleased {
		e.troubles.Delete(object.GetUID())
		if !t.reportedAt.IsZero() {
			e.Eventf(object, corev1.EventTypeNormal, "Resolved", "%s no longer applies", t.reported.Reason)
		}
		return
	}
	if !known || e.leader.BeganAfter(t.since) {
		t = trouble{since: time.Now()}
	}
	switch patience := BriefWait - time.Since(t.since); {
	case patience > 0 && !problem.NeedsPerson:
		result.ComeBackIn(patience)
	case t.reported != *problem || time.Since(t.reportedAt) >= remindAfter:
		t.reported, t.reportedAt = *problem, time.Now()
		e.record(object, problem)
	}
	result.ComeBackIn(remindAfter)
	e.troubles.Set(object.GetUID(), t, 2*remindAfter)
}

// Warn reports a warning in an Event, unless the object has had the same warning within remindAfter.
func (e *Events) Warn(result *loop.Result, object client.Object, warning *explain.Problem) {
	key := givenWarning{object.GetUID(), warning.Message()}
	if _, given := e.warnings.Get(key); !given {
		e.warnings.Set(key, struct{}{}, remindAfter)
		e.record(object, warning)
	}
	result.ComeBackIn(remindAfter)
}

func (e *Events) record(object client.Object, problem *explain.Problem) {
	kind := corev1.EventTypeNormal
	if problem.NeedsPerson {
		kind = corev1.EventTypeWarning
	}
	e.AnnotatedEventf(object, problem.EventAnnotations(), kind, problem.Reason, "%s", problem.Message())
}

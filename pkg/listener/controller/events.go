package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Reasons of Events that are not also reasons of a condition.
const (
	reasonAddressChanged = "AddressChanged"
	reasonRestarting     = "Restarting"
	reasonRestartBlocked = "RestartBlocked"
	reasonPinReleased    = "PinReleased"
	reasonUnclaimed      = "Unclaimed"
	reasonResolved       = "Resolved"
)

const (
	// briefWait is how long a problem that usually ends by itself may last before it gets an Event.
	briefWait = 2 * time.Second
	// remindAfter is how often the Event of a lasting problem is repeated, because Events expire after an hour.
	remindAfter = 20 * time.Minute
)

// trouble records since when an object has had problems, and which problem was last reported.
type trouble struct {
	since      time.Time
	reported   explain.Problem // in the last Event
	reportedAt time.Time
}

// eventReporter tells users about problems through Events, once each.
type eventReporter struct {
	record.EventRecorder

	leader   *leader
	troubles *cache.Expiring // types.UID → trouble
	warnings *cache.Expiring // givenWarning → struct{}
}

// givenWarning is a warning that an object has lately been given.
type givenWarning struct {
	object  types.UID
	message string
}

func newEventReporter(ctx context.Context, mgr manager.Manager, leader *leader) (*eventReporter, error) {
	core, err := typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	// The events.k8s.io recorder is not used, because it merges Events that have the same reason and keeps only the
	// first message. A second change of address would then be lost.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	recorder := broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: controllerName})
	return &eventReporter{EventRecorder: recorder, leader: leader, troubles: cache.NewExpiring(), warnings: cache.NewExpiring()}, nil
}

// report puts an object's problem, or the end of it, in an Event, and does so again while the problem lasts.
func (e *eventReporter) report(ctx context.Context, object client.Object, problem *explain.Problem) {
	remembered, _ := e.troubles.Get(object.GetUID())
	t, known := remembered.(trouble)
	// WaitingForPods is not worth an Event, because every NodePort Listener has it until its first pod runs.
	if problem == nil || problem.Reason == v1alpha1.ReasonWaitingForPods {
		e.troubles.Delete(object.GetUID())
		if !t.reportedAt.IsZero() {
			e.Eventf(object, corev1.EventTypeNormal, reasonResolved, "%s no longer applies", t.reported.Reason)
		}
		return
	}
	if !known || e.leader.beganAfter(t.since) {
		t = trouble{since: time.Now()}
	}
	switch patience := briefWait - time.Since(t.since); {
	case patience > 0 && !problem.NeedsPerson:
		lookAgain(ctx, patience)
	case t.reported != *problem || time.Since(t.reportedAt) >= remindAfter:
		t.reported, t.reportedAt = *problem, time.Now()
		e.record(object, problem)
	}
	lookAgain(ctx, remindAfter)
	e.troubles.Set(object.GetUID(), t, 2*remindAfter)
}

// warn reports a warning in an Event, unless the object has had the same warning within remindAfter.
func (e *eventReporter) warn(ctx context.Context, object client.Object, warning *explain.Problem) {
	key := givenWarning{object.GetUID(), warning.Message()}
	if _, given := e.warnings.Get(key); !given {
		e.warnings.Set(key, struct{}{}, remindAfter)
		e.record(object, warning)
	}
	lookAgain(ctx, remindAfter)
}

func (e *eventReporter) record(object client.Object, problem *explain.Problem) {
	kind := corev1.EventTypeNormal
	if problem.NeedsPerson {
		kind = corev1.EventTypeWarning
	}
	e.AnnotatedEventf(object, problem.EventAnnotations(), kind, problem.Reason, "%s", problem.Message())
}

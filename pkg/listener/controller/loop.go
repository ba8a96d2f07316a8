package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconcileTimeout keeps an API server that does not answer from holding a worker for ever.
const reconcileTimeout = 30 * time.Second

// loop describes one reconciler.
type loop struct {
	name string
	// reconcile brings one object into order. It calls lookAgain if it must run again without an event.
	reconcile func(context.Context, types.NamespacedName) error
	// eventRecipients returns the objects that get an Event if reconcile ends with a write that keeps failing.
	eventRecipients func(types.NamespacedName) []client.Object
}

// runningLoop is a loop with its queue, as the manager runs it.
type runningLoop struct {
	loop

	shared *reconciler
	queue  *queue

	mutex    sync.Mutex
	triggers []trigger
}

func (r *reconciler) addLoop(mgr manager.Manager, l loop, triggers ...trigger) (*runningLoop, error) {
	running := &runningLoop{loop: l, shared: r, queue: newQueue(l.name)}
	r.leader.atStart = append(r.leader.atStart, running.sweep)
	_, err := controller.New(l.name, mgr, controller.Options{
		Reconciler: running, MaxConcurrentReconciles: 8,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return running.queue.PriorityQueue
		},
	})
	for _, t := range triggers {
		err = errors.Join(err, running.watch(t))
	}
	return running, err
}

func newQueue(name string) *queue {
	return &queue{
		running: map[types.NamespacedName][]event{}, echoes: cache.NewExpiring(),
		PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second)
		}),
	}
}

// watch adds a trigger. It may be called while the loop runs, provided that the trigger's table is still empty.
func (l *runningLoop) watch(t trigger) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.triggers = append(l.triggers, t)
	return t.watch(l.shared.leader, l.queue)
}

func (l *runningLoop) sweep(term context.Context) {
	l.mutex.Lock()
	triggers := l.triggers
	l.mutex.Unlock()
	l.queue.runSweep(term, triggers, l.shared.sweeps)
}

// Reconcile runs the loop's reconcile within the current term.
func (l *runningLoop) Reconcile(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, term := request.NamespacedName, l.shared.leader.term()
	if term == nil {
		return reconcile.Result{}, nil // The key is left from an earlier term.
	}
	ctx, cancel := context.WithTimeout(l.queue.begin(term.ctx, key), reconcileTimeout)
	defer cancel()
	defer l.queue.end(key)
	ctx, alarm := withAlarm(ctx)

	err := l.shared.reconcileWithDNS(ctx, l.loop, dnsUser{l.queue, key})
	var failure *failedWrite
	switch {
	case term.ctx.Err() != nil:
		// The next leader takes care of the key. If that is this replica, its sweep may have passed the key meanwhile.
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case err != nil && !errors.As(err, &failure):
		return reconcile.Result{}, err
	case failure != nil && failure.lasting:
		for _, object := range l.eventRecipients(key) {
			l.shared.events.warn(ctx, object, failure.problem())
		}
	}
	return reconcile.Result{RequeueAfter: alarm.after}, nil
}

// Package loop runs reconcilers: it wakes them when objects change, while this replica leads.
package loop

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Timeout keeps an API server that does not answer from holding a worker for ever.
const Timeout = 30 * time.Second

// Key names what one reconcile brings into order. Usually that is an object.
type Key = types.NamespacedName

// Keys returns the keys of objects.
func Keys[T client.Object](objects ...T) []Key {
	keys := make([]Key, len(objects))
	for i, object := range objects {
		keys[i] = client.ObjectKeyFromObject(object)
	}
	return keys
}

// Spec describes one reconciler.
type Spec struct {
	Name      string
	Reconcile func(context.Context, *Result, Key) error
	// Concerned returns the objects that get an Event if Reconcile ends with a write that keeps failing.
	Concerned func(Key) []client.Object
	Triggers  []Trigger
}

// Runner runs the loops of one replica.
type Runner struct {
	*Leader

	// Succeeded is called after each reconcile that returns no error.
	Succeeded func(*Result)
	// Failed is called after each of the others. If it returns an error, the work queue retries with its own pauses.
	Failed func(result *Result, err error, concerned func() []client.Object) error

	manager manager.Manager
	turns   turns
	sweeps  []func(term context.Context) // one for each loop
}

// NewRunner returns a Runner without loops.
func NewRunner(mgr manager.Manager) *Runner {
	r := &Runner{Leader: &Leader{}, manager: mgr, turns: make(turns, 1)}
	r.AtTermStart(func(context.Context) { r.Sweep() })
	return r
}

// Add makes loops, which start with the manager.
func (r *Runner) Add(specs ...Spec) error {
	var errs []error
	for _, spec := range specs {
		errs = append(errs, r.add(spec))
	}
	return errors.Join(errs...)
}

func (r *Runner) add(spec Spec) error {
	q := newQueue(spec.Name)
	r.sweeps = append(r.sweeps, func(term context.Context) { q.runSweep(term, spec.Triggers, r.turns) })
	_, err := controller.New(spec.Name, r.manager, controller.Options{
		MaxConcurrentReconciles: 8,
		Reconciler: reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
			return r.reconcile(spec, q, request.NamespacedName)
		}),
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return q.PriorityQueue
		},
	})
	for _, t := range spec.Triggers {
		err = errors.Join(err, t.watch(r.Leader, q))
	}
	return err
}

// Sweep has every loop look at all its keys, if this replica leads.
func (r *Runner) Sweep() {
	if term := r.Term(); term != nil {
		for _, sweep := range r.sweeps {
			go sweep(term.ctx)
		}
	}
}

// reconcile runs one reconcile within the current term.
func (r *Runner) reconcile(spec Spec, q *queue, key Key) (reconcile.Result, error) {
	term := r.Term()
	if term == nil {
		return reconcile.Result{}, nil // The key is left from an earlier term.
	}
	ctx, cancel := context.WithTimeout(term.ctx, Timeout)
	defer cancel()
	q.begin(key)
	defer q.end()

	result := &Result{Waker: Waker{q, key}}
	switch err := spec.Reconcile(ctx, result, key); {
	case term.ctx.Err() != nil:
		// The next leader takes care of the key. If that is this replica, its sweep may have passed the key meanwhile.
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case err == nil:
		r.Succeeded(result)
	default:
		concerned := func() []client.Object { return spec.Concerned(key) }
		if err := r.Failed(result, err, concerned); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: result.After}, nil
}

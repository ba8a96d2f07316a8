// Package listener gives each Listener its Service, its route or its ports on a shared load balancer, and its status.
package listener

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/keymutex"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/sharedlb"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

type reconciler struct {
	store  *store.Store
	write  *write.Writer
	events *write.Events
	lookup *lookup.Lookup
	timers loop.Timers
	pools  *sharedlb.Pools

	conflicts conflicts
}

// Add adds the loop of Listeners.
func Add(runner *loop.Runner, s *store.Store, w *write.Writer, events *write.Events, answers *lookup.Lookup, pools *sharedlb.Pools) error {
	r := &reconciler{
		store: s, write: w, events: events, lookup: answers, timers: runner.NewTimers(), pools: pools,
		conflicts: conflicts{keymutex.NewHashed(256), utilcache.NewExpiring()},
	}
	return runner.Add(loop.Spec{Name: "listener", Reconcile: r.reconcile, Concerned: answers.ListenerAndPods, Triggers: r.triggers()})
}

// outcome is what a reconcile has found out about a Listener so far.
type outcome struct {
	exposure *exposure.Exposure // nil if the class cannot expose the Listener
	status   v1alpha1.ListenerStatus
	problem  *explain.Problem
	closeFor *explain.Problem // set if the problem calls for closing the Listener
	warnings explain.Warnings
	// unfinished means that the status is not to be written: a write has failed, or the status is about to change.
	unfinished bool
	// written means that the Listener's Service and route are as its class asks.
	written bool
	// released means that no pod mounts the Listener, and that its Service is gone or about to go.
	released bool
}

func (r *reconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	l, err := r.store.Listeners.Fetch(ctx, key.Namespace, key.Name)
	switch {
	case err != nil:
		return err
	case l == nil:
		r.warnOfStrayService(result, key)
		return nil
	}
	o := &outcome{status: *l.Status.DeepCopy(), problem: explain.FromListener(l), unfinished: true}
	if l.DeletionTimestamp == nil {
		err = r.sync(ctx, result, l, o)
	}
	if write.IsPassing(err) && o.unfinished {
		return err // The next try is a moment away, and is no reason to close the Listener.
	}
	defer r.settleConflicts(ctx, result, l, o)()
	if failure := r.restrict(ctx, result, l, o); failure != nil || o.unfinished {
		return cmp.Or(failure, err)
	}
	return cmp.Or(r.publish(ctx, result, l, o), err)
}

// sync writes a Listener's Service and route. After an error, the outcome stays unfinished, unless the Service is gone and
// the addresses in the current status must be withdrawn.
func (r *reconciler) sync(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, o *outcome) error {
	err := r.release(ctx, result, l, o)
	if o.released {
		return err
	}
	e, problem := r.lookup.Expose(l)
	if problem == nil {
		problem, err = r.leaveForbiddenClass(ctx, result, l)
	}
	if problem == nil && err == nil {
		problem, err = r.prepareMove(ctx, result, l, e)
	}
	if err != nil {
		return err
	}
	if problem != nil {
		o.status, o.problem, o.unfinished = exposure.StalledStatus(l, problem, metav1.Now()), problem, false
		return nil
	}
	o.warnings.Add(e.UnmatchedOverride())
	service, problem, err := r.syncPortsAndService(ctx, result, l, e, &o.warnings)
	if err != nil {
		if service == nil && len(l.Status.IngressAddresses) > 0 {
			problem = explain.Waiting(v1alpha1.ReasonWaitingForService, explain.Service(v1alpha1.ServiceName(l.Name)), "the Service is gone, and is being made anew").
				WithFix("if this lasts, read the controller's log")
			o.status, o.problem = e.Status(exposure.Observed{}, problem, metav1.Now())
			o.unfinished = false
		}
		return err
	}
	observed := r.lookup.Observe(l, e, service)
	balancerProblem, err := r.pools.SyncBalancer(ctx, result, l, e, &observed, &o.warnings)
	if err != nil {
		return err
	}
	routeProblem, err := r.syncRoute(ctx, result, l, e, &observed, &o.warnings)
	if err != nil {
		return err
	}
	r.observeDNS(result, l, e, &observed)
	problem = cmp.Or(problem, balancerProblem, routeProblem)
	o.status, o.problem = e.Status(observed, problem, metav1.Now())
	o.exposure, o.unfinished, o.written = e, r.awaitsScheduler(result, l, observed, o.problem), !problem.IsBroken()
	o.warnings.Add(e.OwnRangesWarnings(service)...)
	return nil
}

// publish writes an outcome into the Listener's status and Events.
func (r *reconciler) publish(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, o *outcome) error {
	exposure.SetProblem(&o.status, l, o.problem, metav1.Now())
	r.setMounted(result, l, &o.status)
	o.status.Warnings = nil
	for _, warning := range append(o.warnings, r.listenerWarnings(l, o.status)...) {
		o.status.Warnings = append(o.status.Warnings, warning.AsWarning())
		r.events.Warn(result, l, warning)
	}
	r.events.Report(result, l, o.problem)
	if err := r.writeStatus(ctx, result, l, o.status); err != nil {
		return err
	}
	return r.notePortsForBackups(ctx, result, l)
}

// observeDNS adds to observed what a class with waitForDNS needs.
func (r *reconciler) observeDNS(result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed) {
	if e.WaitsForDNS() {
		observed.Entries = r.lookup.EntriesOf(l)
		observed.Lookups = r.lookup.Names(result, e.NewNames(*observed))
	}
}

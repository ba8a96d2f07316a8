// Package leadership chooses the one replica of the controller that may write, and keeps the others from writing.
//
// client-go runs the election. This package adds what a short lease needs in order to be safe:
//
//   - A replica leads for a term, which ends when it sees that somebody else has held the Lease. It does not exit then, and
//     it does not lose its term merely because the API server is slow or away. So neither can put it into a crash loop.
//   - A write is sent only while the Lease is certain to be ours. Otherwise it waits for the next renewal. So a leader that
//     was frozen learns that it has been replaced before it writes again.
//
// Two gaps remain. If somebody deletes the Lease, both replicas may write for about a second. And the API server still carries
// out a deletion or eviction that a replaced leader has sent in time.
package leadership

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	// DefaultLease is the shortest lease that survives an API server which takes five seconds for each call.
	DefaultLease = 7 * time.Second

	// triesPerLease is how often at most the other replicas look at the Lease during one lease. client-go adds up to 120% to
	// each pause. So with the default lease, they look every 0.35 to 0.8 seconds.
	triesPerLease = 20
	// renewalsPerLease is how often in a lease the leader renews it. client-go would do that at each try.
	renewalsPerLease = 7

	// uncertainty is how much earlier than we the other replicas may think that our lease ends. client-go compares the times
	// of renewals in whole seconds, so they may overlook the last ones.
	uncertainty = time.Second
)

// Election is one replica's part in the election.
type Election struct {
	elector *leaderelection.LeaderElector
	lock    *watchedLock
}

// New prepares an election. At the start of each term, it calls lead with a context that ends with that term. Requests that
// are made with that context, or one derived from it, are subject to Fence. lead must not block.
func New(name string, lock resourcelock.Interface, lease time.Duration, lead func(term context.Context)) (*Election, error) {
	if lease < 3*uncertainty || lease%time.Second != 0 {
		return nil, fmt.Errorf("the lease is %s, and must be a whole number of seconds, at least %s", lease, 3*uncertainty)
	}
	watched := &watchedLock{Interface: lock, lease: lease, lead: lead}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: name, Lock: watched,
		LeaseDuration: lease, RenewDeadline: lease - uncertainty, RetryPeriod: lease / triesPerLease,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	return &Election{elector, watched}, err
}

// Start takes part in the election until ctx ends. It then gives up the Lease, so that another replica can take it at once.
func (e *Election) Start(ctx context.Context) error {
	e.lock.lifetime = ctx
	for ctx.Err() == nil {
		e.elector.Run(ctx) // It returns also when a renewal has failed.
	}
	if err := e.lock.release(context.WithoutCancel(ctx)); err != nil {
		klog.ErrorS(err, "Could not give up the Lease, so the other replicas must wait until it runs out")
	}
	return nil
}

// watchedLock starts, extends and ends terms, by what the elector reads from the Lease and writes to it. It gives each call
// the length of a lease, because the elector would wait for ever while it stands by.
type watchedLock struct {
	resourcelock.Interface

	lease    time.Duration
	lead     func(term context.Context)
	lifetime context.Context

	// The elector makes one call at a time, so these need no mutex.
	term    *term     // nil while we do not lead
	renewed time.Time // when the last write that has succeeded was sent
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, l.lease)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	isLost := apierrors.IsNotFound(err) || err == nil && record.HolderIdentity != l.Identity()
	if isLost && l.term != nil {
		l.term.end()
		l.term = nil
		klog.InfoS("No longer the leader, because the Lease has been deleted, or another replica has held it")
	}
	return record, raw, err
}

func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(ctx, l.Interface.Create, record)
}

func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(ctx, l.Interface.Update, record)
}

// release gives the Lease up, if it is ours. The term has ended by then. The elector's own ReleaseOnCancel would give it up after each
// late renewal too, and would do that even to a Lease that it has just read to be another's.
func (l *watchedLock) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.lease)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { // Our last renewal may still be on its way.
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return l.Interface.Update(ctx, *record)
	})
}

// hold sends a write that takes or renews the Lease. The other replicas count the lease from when they see that write,
// which is later than we send it.
func (l *watchedLock) hold(ctx context.Context, write func(context.Context, resourcelock.LeaderElectionRecord) error, record resourcelock.LeaderElectionRecord) error {
	sent := time.Now()
	if l.term != nil && sent.Sub(l.renewed) < l.lease/renewalsPerLease {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.lease)
	defer cancel()
	record.RenewTime = metav1.NewTime(sent) // The elector may repeat an earlier time, and the others would then see no renewal.
	if err := write(ctx, record); err != nil {
		return err
	}
	if l.term == nil {
		l.term = newTerm(l.lifetime)
		defer l.lead(l.term.ctx)
	}
	l.renewed = sent
	l.term.extend(sent.Add(l.lease - uncertainty))
	return nil
}

package leadership

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// These tests run on synctest's clock, so minutes pass at once, and every time is exact. test/integration has the real
// processes, on a real API server.

// server holds a Lease as the API server does: a write must name the version that its writer has last seen.
type server struct {
	mutex   sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
}

func (s *server) holder() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.record.HolderIdentity
}

func (s *server) handTo(holder string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.record.HolderIdentity = holder
	s.version++
}

func (s *server) writes() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.version
}

// replica is an Election, and its connection to the server.
type replica struct {
	name    string
	server  *server
	version int
	stop    context.CancelFunc

	delay  atomic.Int64 // of each call
	cutOff atomic.Bool
	terms  atomic.Int32
	term   atomic.Pointer[context.Context]
}

func (r *replica) Identity() string { return r.name }
func (r *replica) Describe() string { return r.name }
func (*replica) RecordEvent(string) {}

func (r *replica) call(ctx context.Context, do func() error) error {
	select {
	case <-time.After(time.Duration(r.delay.Load())):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.cutOff.Load() {
		return errors.New("cut off")
	}
	r.server.mutex.Lock()
	defer r.server.mutex.Unlock()
	return do()
}

func (r *replica) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = r.call(ctx, func() (err error) {
		if r.version = r.server.version; r.version == 0 {
			return apierrors.NewNotFound(schema.GroupResource{}, "lease")
		}
		record = new(r.server.record)
		raw, err = json.Marshal(record)
		return err
	})
	return record, raw, err
}

func (r *replica) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.Update(ctx, record)
}

func (r *replica) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.call(ctx, func() error {
		if r.version != r.server.version {
			return apierrors.NewConflict(schema.GroupResource{}, "lease", errors.New("it has changed"))
		}
		r.server.version++
		r.server.record, r.version = record, r.server.version
		return nil
	})
}

// RoundTrip stands for the network behind the fence.
func (*replica) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

// send makes a request in the replica's latest term, and gives it up after a time.
func (r *replica) send(method string, patience time.Duration) error {
	term := r.term.Load()
	if term == nil {
		return errors.New("it has never led")
	}
	ctx, cancel := context.WithTimeout(*term, patience)
	defer cancel()
	response, err := Fence(r).RoundTrip((&http.Request{Method: method}).WithContext(ctx))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (r *replica) mayWrite() bool { return r.send(http.MethodPut, time.Nanosecond) == nil }

// elect starts two replicas, of which the first leads.
func elect(t *testing.T) (first, second *replica) {
	lease := &server{}
	start := func(name string) *replica {
		r := &replica{name: name, server: lease}
		election, err := New(name, r, DefaultLease, func(term context.Context) {
			r.terms.Add(1)
			r.term.Store(&term)
		})
		require.NoError(t, err)
		var ctx context.Context
		ctx, r.stop = context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { assert.NoError(t, election.Start(ctx)) })
		t.Cleanup(running.Wait)
		time.Sleep(10 * time.Second)
		return r
	}
	first, second = start("first"), start("second")
	require.True(t, first.mayWrite())
	return first, second
}

func TestSilentLeaderStopsWritingBeforeItIsReplaced(t *testing.T) {
	for offset := time.Duration(0); offset < time.Second; offset += 50 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			old, next := elect(t)
			time.Sleep(offset)
			old.cutOff.Store(true)
			fell := time.Now()
			for !next.mayWrite() {
				require.Less(t, time.Since(fell), 8600*time.Millisecond, "a pod needs the rest of ten seconds to start")
				time.Sleep(10 * time.Millisecond)
			}
			assert.False(t, old.mayWrite())
			assert.NoError(t, old.send(http.MethodGet, time.Second), "it may still read")
		})
	}
}

func TestReplacedLeaderDropsItsWritesAndLeavesTheLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := elect(t)
		old.cutOff.Store(true)
		time.Sleep(time.Minute)
		held := make(chan error)
		go func() { held <- old.send(http.MethodPost, time.Hour) }()
		old.cutOff.Store(false)
		assert.ErrorIs(t, <-held, context.Canceled)

		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, next.terms.Load())
		next.stop()
		time.Sleep(1200 * time.Millisecond)
		assert.True(t, old.mayWrite(), "it takes a lease that has been given up at once, in a new term")
		assert.EqualValues(t, 2, old.terms.Load())
	})
}

func TestLeaderThatIsStoppedAsItThawsLeavesTheLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := elect(t)
		old.cutOff.Store(true)
		time.Sleep(time.Second)
		old.server.handTo(next.name) // To old, no time has passed. So next's takeover is written by hand.
		old.cutOff.Store(false)
		old.stop()
		synctest.Wait()
		assert.Equal(t, next.name, old.server.holder())
	})
}

// client-go renews a lease without reading it, for as long as it takes the lease to be its own.
func TestLeaderWhoseCallHasStalledLeavesItsSuccessorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := elect(t)
		next.stop()
		old.delay.Store(int64(time.Hour))
		time.Sleep(1500 * time.Millisecond)
		old.delay.Store(0)
		old.server.handTo(next.name)
		time.Sleep(DefaultLease)
		assert.Equal(t, next.name, old.server.holder())
	})
}

func TestLeaderKeepsItsTermOnASlowAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, other := elect(t)
		leader.delay.Store(int64(5 * time.Second))
		other.delay.Store(int64(5 * time.Second))
		for range 200 {
			require.NoError(t, leader.send(http.MethodPut, 5*time.Second))
			time.Sleep(1700 * time.Millisecond)
		}
		assert.EqualValues(t, 1, leader.terms.Load())
		assert.Zero(t, other.terms.Load())
	})
}

func TestLoneLeaderGoesOnAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, other := elect(t)
		other.stop()
		leader.cutOff.Store(true)
		time.Sleep(2 * time.Minute)
		assert.False(t, leader.mayWrite())
		leader.cutOff.Store(false)
		assert.NoError(t, leader.send(http.MethodPut, 1200*time.Millisecond))
		assert.EqualValues(t, 1, leader.terms.Load())
	})
}

func TestLoneLeaderKeepsItsTermThroughOneStalledCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, other := elect(t)
		other.stop()
		leader.delay.Store(int64(time.Hour))
		time.Sleep(time.Second)
		leader.delay.Store(0)
		time.Sleep(time.Minute)
		assert.True(t, leader.mayWrite())
		assert.EqualValues(t, 1, leader.terms.Load())
	})
}

func TestStandbyGivesUpACallThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, standby := elect(t)
		standby.delay.Store(int64(time.Hour))
		time.Sleep(2 * time.Second)
		standby.delay.Store(0)
		leader.stop()
		time.Sleep(DefaultLease + time.Second)
		assert.True(t, standby.mayWrite())
	})
}

func TestLeaderWritesAboutOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, _ := elect(t)
		before := leader.server.writes()
		time.Sleep(time.Minute)
		assert.InDelta(t, 60, leader.server.writes()-before, 5)
	})
}

// If the answer to a renewal is lost, client-go sends the same record again, however much later that is.
func TestRepeatedRenewalShowsAsANewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := &server{}
		lock := &watchedLock{
			Interface: &replica{name: "leader", server: lease},
			lease:     DefaultLease, lifetime: t.Context(), lead: func(context.Context) {},
		}
		record := resourcelock.LeaderElectionRecord{HolderIdentity: "leader", RenewTime: metav1.Now()}
		require.NoError(t, lock.Update(t.Context(), record))
		time.Sleep(3 * time.Second)
		require.NoError(t, lock.Update(t.Context(), record))
		assert.Equal(t, time.Now(), lease.record.RenewTime.Time, "the others must count the lease from the same time as we do")
	})
}

func TestLeaseMustBeWholeSeconds(t *testing.T) {
	for _, lease := range []time.Duration{time.Second, 7500 * time.Millisecond} {
		_, err := New("name", &replica{name: "name"}, lease, nil)
		assert.ErrorContains(t, err, "a whole number of seconds, at least 3s")
	}
}

package loop

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// sweep is a pass over all keys of one loop. It makes up for missed events, such as those that a new leader has ignored until then.
//
// Nearly all of those keys need no change. If they were queued at once, every worker would be busy with them for seconds,
// and a new pod would wait for the processor. So only the keys of waiting pods are queued at once. The others are queued one
// by one, and the sweeps of all loops take turns, so that together they use one core at most.
type sweep struct {
	covered map[Key]struct{} // the keys that have been queued or reconciled since the sweep began
	done    chan struct{}    // It gets a token when a reconcile ends.
}

// sweepPatience is how long a sweep waits for a reconcile. One that takes longer is waiting for the API server, and uses no core.
const sweepPatience = 20 * time.Millisecond

// cover and goOn are called with the queue's mutex held. They do nothing if there is no sweep.

func (s *sweep) cover(key Key) {
	if s != nil {
		s.covered[key] = struct{}{}
	}
}

func (s *sweep) goOn() {
	if s != nil && len(s.done) == 0 {
		s.done <- struct{}{}
	}
}

// runSweep queues each key that an object in the cache wakes, once. It ends early if the term does.
func (q *queue) runSweep(term context.Context, triggers []Trigger, turns turns) {
	s := &sweep{covered: map[Key]struct{}{}, done: make(chan struct{}, 1)}
	q.replaceSweep(nil, s)
	defer q.replaceSweep(s, nil)
	for _, t := range triggers {
		for key := range t.keys(isWaitingPod) {
			q.addUncovered(s, key, 0)
		}
	}
	turns.take()
	defer turns.pass()
	for _, t := range triggers {
		for key := range t.keys(anyObject) {
			if !q.addUncovered(s, key, handler.LowPriority) {
				continue
			}
			select {
			case <-s.done:
			case <-time.After(sweepPatience):
			case <-term.Done():
				return
			}
			turns.pass()
			turns.take()
		}
	}
}

// turns lets one sweep go on at a time. It is a channel with room for one token, because unlike a mutex, that serves in order.
type turns chan struct{}

func (t turns) take() { t <- struct{}{} }

func (t turns) pass() { <-t }

// replaceSweep sets the queue's sweep. If old is not nil, it does so only if that is still the queue's.
func (q *queue) replaceSweep(old, s *sweep) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if old == nil || q.sweep == old {
		q.sweep = s
	}
}

// addUncovered queues a key, unless the sweep has covered it or a later sweep has taken over. It reports whether it has queued it.
func (q *queue) addUncovered(s *sweep, key Key, priority int) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if _, covered := s.covered[key]; covered || q.sweep != s {
		return false
	}
	s.cover(key)
	q.add(key, priority)
	return true
}

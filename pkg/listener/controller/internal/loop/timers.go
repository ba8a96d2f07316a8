package loop

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

// timerMemory is how long a timer that nobody asks about outlasts its time.
const timerMemory = time.Hour

// Timers measure how long objects have been in some state. They live in memory, so a new leader waits anew.
type Timers struct {
	started *utilcache.Expiring // timer → time.Time
	leader  *Leader
}

type timer struct {
	object types.UID
	state  string
}

// NewTimers returns timers that start again with each term.
func (l *Leader) NewTimers() Timers { return Timers{utilcache.NewExpiring(), l} }

// Lasted reports whether an object has been in a state for at least long, counted from the first call. If it has not,
// Lasted asks for another reconcile when that time is up.
func (t Timers) Lasted(result *Result, object types.UID, state string, long time.Duration) bool {
	remembered, _ := t.started.Get(timer{object, state})
	start, running := remembered.(time.Time)
	// Between two terms of ours, the object may have left the state and entered it again.
	if !running || t.leader.BeganAfter(start) {
		start = time.Now()
	}
	t.started.Set(timer{object, state}, start, long+timerMemory)
	left := long - time.Since(start)
	result.ComeBackIn(left)
	return left <= 0
}

// Reset notes that an object has left a state.
func (t Timers) Reset(object types.UID, state string) {
	t.started.Delete(timer{object, state})
}

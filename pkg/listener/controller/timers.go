package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
)

// timers measure how long an object has been in some state. They live in memory, so a new leader waits anew.
type timers struct {
	started *cache.Expiring // timer → time.Time
	leader  *leader
}

type timer struct {
	object types.UID
	state  string
}

// lasted reports whether an object has been in a state for at least long, counted from the first call. If it has not,
// lasted asks for another reconcile when that time is up.
func (t timers) lasted(ctx context.Context, object types.UID, state string, long time.Duration) bool {
	remembered, _ := t.started.Get(timer{object, state})
	start, running := remembered.(time.Time)
	// Between two terms of ours, the object may have left the state and entered it again.
	if !running || t.leader.beganAfter(start) {
		start = time.Now()
	}
	t.started.Set(timer{object, state}, start, 2*strayPatience)
	left := long - time.Since(start)
	lookAgain(ctx, left)
	return left <= 0
}

// reset notes that an object has left a state.
func (t timers) reset(object types.UID, state string) {
	t.started.Delete(timer{object, state})
}

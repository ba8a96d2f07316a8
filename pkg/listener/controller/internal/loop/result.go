package loop

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Result is what one reconcile asks of its loop. Each step of the reconcile adds to it, because any of them may have a
// reason to come back: a delayed write, an Event to repeat, or a grace period.
type Result struct {
	// After is how soon the reconcile must run again if no event wakes it. Zero means that it need not.
	After time.Duration
	// Names are the host names that the object waits for. Waker runs the reconcile again when one of them resolves.
	Names []string
	Waker Waker

	echoes []event
}

// ComeBackIn asks for the reconcile to be repeated after a pause. Of several calls, the shortest pause wins.
func (r *Result) ComeBackIn(pause time.Duration) {
	if pause > 0 && (r.After == 0 || pause < r.After) {
		r.After = pause
	}
}

// IgnoreEcho keeps a write from waking this reconcile again. written is the API server's answer to that write. The
// caller must know all that the answer holds, because after a broken watch, one event may stand for several changes.
func (r *Result) IgnoreEcho(written client.Object) {
	r.echoes = append(r.echoes, eventOf(written))
}

// Waker stands for one key of one loop. It can be a map's key.
type Waker struct {
	queue *queue
	Key   Key
}

// Wake queues the key.
func (w Waker) Wake() { w.queue.wake(w.Key, event{}, 0) }

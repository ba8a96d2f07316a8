package leadership

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// term is an unbroken time for which this replica has held the Lease.
type term struct {
	ctx context.Context // It carries the term itself, for Fence.
	end context.CancelFunc

	mutex        sync.Mutex
	certainUntil time.Time     // Before this time, no other replica takes the Lease.
	extended     chan struct{} // It is closed and replaced when certainUntil moves.
}

type termKey struct{}

func newTerm(lifetime context.Context) *term {
	t := &term{extended: make(chan struct{})}
	t.ctx, t.end = context.WithCancel(context.WithValue(lifetime, termKey{}, t))
	return t
}

func (t *term) extend(until time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.certainUntil = until
	close(t.extended)
	t.extended = make(chan struct{})
}

// awaitCertainty returns once the Lease is certain to be ours. ctx is derived from the term's, so it ends with the term.
func (t *term) awaitCertainty(ctx context.Context) error {
	for ctx.Err() == nil {
		t.mutex.Lock()
		until, extended := t.certainUntil, t.extended
		t.mutex.Unlock()
		// The first comparison uses the monotonic clock. That stands still while a machine is suspended, so the second uses the wall clock.
		if now := time.Now(); now.Before(until) && now.Round(0).Before(until) {
			return nil
		}
		select {
		case <-extended:
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("this replica is not certain to be the leader: %w", ctx.Err())
}

// Fence wraps the transport of an API client. It holds back each write that is made in a term, until that term is certain to last.
//
// A write that has passed the fence can still arrive late, if the process freezes just then or the network holds it. It was
// right when it was decided. Unless it is a creation, it names the version or the UID of its object, and so spares a successor.
func Fence(next http.RoundTripper) http.RoundTripper { return fence{next} }

type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if t, inTerm := request.Context().Value(termKey{}).(*term); inTerm && request.Method != http.MethodGet {
		if err := t.awaitCertainty(request.Context()); err != nil {
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}

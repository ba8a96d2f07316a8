package write

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// pacer keeps the controller from making the same write again and again. Every write goes through it, except Events,
// the Lease, and the patches of managed fields in forgetOtherManagers and Amend. Each of those two is sent only
// straight after a paced write has succeeded, so it shares that write's pauses and its line in the log.
//
// The work queue's own backoff is not enough, because any event cuts it short. For example, a refused write is reported
// in a status, the change of status wakes the reconciler, and the reconciler would try again at once. So the pacer
// keeps a pause for each write. Until the pause is over, the same write is not sent, and gets the last result again. A
// write with different content is sent at once.
type pacer struct {
	memory *utilcache.Expiring // target → map[digest]attempt
}

// attempt is the result of the last try of a write. A success is stored as errUndone, because the attempt is looked up
// only if the same write is needed again, which means that something has undone it.
type attempt struct {
	err       error // errUndone if the write succeeded
	tries     int   // in a row, with this kind of outcome
	notBefore time.Time
}

// backoff says how the pauses grow for one kind of outcome.
type backoff struct {
	first, longest time.Duration
	quietTries     int // how many tries may fail before the failure is logged and reported
}

var (
	// A quota or a policy has said no, and will until a person acts.
	refusedBackoff = backoff{first: time.Second, longest: 15 * time.Second}
	// The API server frees a deleted Service's node ports a moment after it reports the deletion.
	takenPortBackoff = backoff{first: 10 * time.Millisecond, longest: 15 * time.Second, quietTries: 5}
	// Usually the cache is behind, or the server is busy. Nine tries take five seconds.
	passingBackoff = backoff{first: 10 * time.Millisecond, longest: 15 * time.Second, quietTries: 9}
	// The write succeeds, but is undone. A single edit by hand is repaired at once. If a webhook or another controller
	// keeps undoing the write, the pauses grow long, so that we do not fight it.
	undoneBackoff = backoff{first: 250 * time.Millisecond, longest: 5 * time.Minute, quietTries: 3}
)

func backoffFor(err error) backoff {
	switch {
	case errors.Is(err, errUndone):
		return undoneBackoff
	case TakenNodePort(err) != 0:
		return takenPortBackoff
	case IsRefusal(err):
		return refusedBackoff
	}
	return passingBackoff
}

func (b backoff) pause(tries int) time.Duration {
	doublings := min(tries-1, 20) // More would overflow.
	return min(b.first<<doublings, b.longest)
}

// errNoEffect is what send returns if the API server has accepted a write that changed nothing.
var errNoEffect = errors.New("the write had no effect")

// Send calls send and logs the change, unless the same content was sent to the target too recently. If the write is
// held back, or the API server answers with an error, Send returns a *Failure, and asks for the reconcile to be
// repeated when the pause is over.
func (w *Writer) Send(result *loop.Result, c Change, content manifest.Digest, send func() error) error {
	p, to := w.pacer, c.target()
	attempts := p.attempts(to)
	last := attempts[content]
	if wait := time.Until(last.notBefore); wait > 0 {
		result.ComeBackIn(wait)
		return last.failure(to)
	}

	err := send()
	if err == nil {
		c.Log()
	}
	accepted := err == nil || errors.Is(err, errNoEffect)
	var answer apierrors.APIStatus
	if !accepted && !errors.As(err, &answer) {
		return fmt.Errorf("write %s: %w", to, err) // The server is out of reach. The work queue backs off.
	}

	now := attempt{err: err, tries: 1}
	if accepted {
		now.err = errUndone // If this write is ever needed again, something has undone it.
		attempts = nil      // A success makes the target's other attempts irrelevant.
	}
	policy := backoffFor(now.err)
	if last.err != nil && backoffFor(last.err) == policy {
		now.tries = last.tries + 1
	}
	pause := policy.pause(now.tries)
	now.notBefore = time.Now().Add(pause)
	p.remember(to, attempts, content, now, 2*pause+10*time.Second)

	if accepted {
		return nil
	}
	result.ComeBackIn(pause)
	failure := now.failure(to)
	if failure.lasting {
		klog.ErrorS(now.err, "A write failed", "tried", c.Verb, "kind", to.kind, "object", klog.KRef(to.namespace, to.name), "tries", now.tries, "retryAfter", pause)
	}
	return failure
}

// isUndoneEachTime reports whether a write succeeds, and yet has been needed again too often.
func (p pacer) isUndoneEachTime(to target, content manifest.Digest) bool {
	last := p.attempts(to)[content]
	return errors.Is(last.err, errUndone) && last.failure(to).lasting
}

func (p pacer) forget(to target) {
	p.memory.Delete(to)
}

func (p pacer) attempts(to target) map[manifest.Digest]attempt {
	remembered, _ := p.memory.Get(to)
	attempts, _ := remembered.(map[manifest.Digest]attempt)
	return attempts
}

// remember stores an attempt beside the target's other recent ones. A reconcile may try several contents in turn.
func (p pacer) remember(to target, others map[manifest.Digest]attempt, content manifest.Digest, latest attempt, keep time.Duration) {
	attempts := map[manifest.Digest]attempt{}
	maps.Copy(attempts, others)
	maps.DeleteFunc(attempts, func(_ manifest.Digest, a attempt) bool { return time.Since(a.notBefore) > time.Minute })
	attempts[content] = latest
	p.memory.Set(to, attempts, keep)
}

func (a attempt) failure(to target) *Failure {
	lasting := a.tries > backoffFor(a.err).quietTries && !inEndingNamespace(a.err)
	return &Failure{target: to, err: a.err, lasting: lasting}
}

// WithoutTransitionTimes returns a copy of conditions for a digest. With the times, each try of the same write would
// have a different digest, and the pacer would take it for a new write.
func WithoutTransitionTimes(conditions []metav1.Condition) []metav1.Condition {
	conditions = slices.Clone(conditions)
	for i := range conditions {
		conditions[i].LastTransitionTime = metav1.Time{}
	}
	return conditions
}

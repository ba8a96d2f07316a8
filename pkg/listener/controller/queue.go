package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue holds the keys that one loop has yet to reconcile.
//
// Each write of ours comes back as an event, its echo. Usually that wakes the reconcile which made the write, and some of
// them rely on this for their next step. One that has nothing more to do calls ignoreEcho.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]

	mutex sync.Mutex
	// running has an entry for each key that is being reconciled. It holds the events that have come meanwhile, because an
	// echo often arrives before the answer to its write does.
	running map[types.NamespacedName][]event
	echoes  *cache.Expiring // echo → struct{}
	sweep   *sweep          // nil unless one is under way
}

// event is one version of an object, as a watch has reported it. For a deletion, it is empty.
type event struct {
	uid     types.UID
	version string
}

func eventOf(object client.Object) event { return event{object.GetUID(), object.GetResourceVersion()} }

// echo is an event that is not to wake a key.
type echo struct {
	key types.NamespacedName
	event
}

// echoMemory is how long we wait for an echo. One that comes later only costs a reconcile.
const echoMemory = 10 * time.Second

func (q *queue) add(key types.NamespacedName, priority int) {
	q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

// wake queues a key because of an event, unless that is an echo to be ignored.
func (q *queue) wake(key types.NamespacedName, cause event, priority int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if heard, running := q.running[key]; running {
		q.running[key] = append(heard, cause)
	} else if !q.isEcho(key, cause) {
		q.sweep.cover(key)
		q.add(key, priority)
	}
}

func (q *queue) isEcho(key types.NamespacedName, e event) bool {
	_, found := q.echoes.Get(echo{key, e})
	return found
}

// visit is one reconcile. Like an alarm, it is passed in the context.
type visit struct {
	queue *queue
	key   types.NamespacedName
}

type visitKey struct{}

// begin notes the start of a reconcile. The caller must call end afterwards.
func (q *queue) begin(ctx context.Context, key types.NamespacedName) context.Context {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.running[key] = nil
	q.sweep.cover(key)
	return context.WithValue(ctx, visitKey{}, visit{q, key})
}

// end queues a key again if anything but echoes has come during its reconcile.
func (q *queue) end(key types.NamespacedName) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if slices.ContainsFunc(q.running[key], func(e event) bool { return !q.isEcho(key, e) }) {
		q.add(key, 0)
	}
	delete(q.running, key)
	q.sweep.goOn()
}

// ignoreEcho keeps a write from waking the current reconcile again. written is the API server's answer to that write. The
// caller must know all that the answer holds, because after a broken watch, one event may stand for several changes.
func ignoreEcho(ctx context.Context, written client.Object) {
	if v, ok := ctx.Value(visitKey{}).(visit); ok {
		v.queue.echoes.Set(echo{v.key, eventOf(written)}, struct{}{}, echoMemory)
	}
}

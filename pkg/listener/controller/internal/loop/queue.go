package loop

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue holds the keys that one loop has yet to reconcile.
//
// Each write of ours comes back as an event, its echo. Usually that wakes the reconcile which made the write, and some of
// them rely on this for their next step. One that has nothing more to do calls IgnoreEcho.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]

	mutex sync.Mutex
	// running has an entry for each key that is being reconciled. It holds the events that have come meanwhile, because an
	// echo often arrives before the answer to its write does.
	running map[Key][]event
	echoes  *utilcache.Expiring // echo → struct{}
	sweep   *sweep              // nil unless one is under way
}

func newQueue(name string) *queue {
	return &queue{
		running: map[Key][]event{}, echoes: utilcache.NewExpiring(),
		PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second)
		}),
	}
}

// event is one version of an object, as a watch has reported it. For a deletion, it is empty.
type event struct {
	uid     types.UID
	version string
}

func eventOf(object client.Object) event { return event{object.GetUID(), object.GetResourceVersion()} }

// echo is an event that is not to wake a key.
type echo struct {
	key Key
	event
}

// echoMemory is how long we wait for an echo. One that comes later only costs a reconcile.
const echoMemory = 10 * time.Second

func (q *queue) add(key Key, priority int) {
	q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

// wake queues a key because of an event, unless that is an echo to be ignored.
func (q *queue) wake(key Key, cause event, priority int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if heard, running := q.running[key]; running {
		q.running[key] = append(heard, cause)
	} else if !q.isEcho(key, cause) {
		q.sweep.cover(key)
		q.add(key, priority)
	}
}

func (q *queue) isEcho(key Key, e event) bool {
	_, found := q.echoes.Get(echo{key, e})
	return found
}

// begin notes the start of a reconcile, and returns its empty result. The caller must call end afterwards.
func (q *queue) begin(key Key) *Result {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.running[key] = nil
	q.sweep.cover(key)
	return &Result{Waker: Waker{q, key}}
}

// end queues a key again if anything but echoes has come during its reconcile.
func (q *queue) end(key Key, result *Result) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, e := range result.echoes {
		q.echoes.Set(echo{key, e}, struct{}{}, echoMemory)
	}
	if slices.ContainsFunc(q.running[key], func(e event) bool { return !q.isEcho(key, e) }) {
		q.add(key, 0)
	}
	delete(q.running, key)
	q.sweep.goOn()
}

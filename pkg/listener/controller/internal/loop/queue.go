package loop

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue holds the keys that one loop has yet to reconcile.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]

	mutex sync.Mutex
	sweep *sweep // nil unless one is under way
}

func newQueue(name string) *queue {
	return &queue{
		PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second)
		}),
	}
}

func (q *queue) add(key Key, priority int) {
	q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

// wake queues a key because of an event.
func (q *queue) wake(key Key, priority int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.sweep.cover(key)
	q.add(key, priority)
}

// begin notes the start of a reconcile. The caller must call end afterwards.
func (q *queue) begin(key Key) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.sweep.cover(key)
}

func (q *queue) end() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.sweep.goOn()
}

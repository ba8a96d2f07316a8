package controller

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// trigger says which keys of a loop the objects of one table concern.
type trigger struct {
	// watch has each change to the table wake its keys, while this replica leads.
	watch func(*leader, *queue) error
	// keys returns the keys of those objects in the table that a function chooses, for a sweep.
	keys func(chosen func(client.Object) bool) iter.Seq[types.NamespacedName]
}

// on returns a trigger for a table. When an object is created or deleted, or changes in a way that matters, it queues the keys
// that wakes returns for that object.
func on[T client.Object](s *store, t table[T], wakes func(T) []types.NamespacedName) trigger {
	return onlyWhen(t, func(before, after T) bool { return s.matters(before, after) }, wakes)
}

// onlyWhen is like on, but the caller decides which changes matter.
func onlyWhen[T client.Object](t table[T], matters func(before, after T) bool, wakes func(T) []types.NamespacedName) trigger {
	watch := func(leader *leader, q *queue) error {
		wake := func(object T, cause event, resync bool) {
			for _, key := range wakes(object) {
				q.wake(key, cause, priority(object, resync))
			}
		}
		_, err := t.informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(item any, initial bool) {
				if leader.term() != nil {
					wake(item.(T), eventOf(item.(T)), initial)
				}
			},
			DeleteFunc: func(item any) {
				if leader.term() != nil {
					wake(lastState[T](item), event{}, false)
				}
			},
			UpdateFunc: func(old, current any) {
				before, after := old.(T), current.(T)
				if resync := isResync(before, after); leader.term() != nil && matters(before, after) {
					wake(before, eventOf(after), resync)
					wake(after, eventOf(after), resync)
				}
			},
		})
		return err
	}
	keys := func(chosen func(client.Object) bool) iter.Seq[types.NamespacedName] {
		return func(yield func(types.NamespacedName) bool) {
			for _, object := range t.all() {
				if !chosen(object) {
					continue
				}
				for _, key := range wakes(object) {
					if !yield(key) {
						return
					}
				}
			}
		}
	}
	return trigger{watch, keys}
}

// atStart returns a trigger that only the sweep at the start of a term has.
func atStart(keys ...types.NamespacedName) trigger {
	return trigger{
		watch: func(*leader, *queue) error { return nil },
		keys:  func(func(client.Object) bool) iter.Seq[types.NamespacedName] { return slices.Values(keys) },
	}
}

func anyObject(client.Object) bool { return true }

func isWaitingPod(object client.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && !podstate.Started(pod) && !podstate.Finished(pod)
}

// priority returns the queue priority of an event. Bulk work gets a low one, so that it does not delay a starting pod.
// Bulk work is a resync, and a change to a class or the CSIDriver.
func priority(object client.Object, resync bool) int {
	switch object.(type) {
	case *v1alpha1.ListenerClass, *storagev1.CSIDriver:
		return handler.LowPriority
	}
	if resync && !isWaitingPod(object) {
		return handler.LowPriority
	}
	return 0
}

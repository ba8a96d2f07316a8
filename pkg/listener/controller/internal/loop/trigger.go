package loop

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Trigger says which keys of a loop the objects of one table concern.
type Trigger struct {
	// watch has each change to the table wake its keys, while this replica leads.
	watch func(*Leader, *queue) error
	// keys returns the keys of those objects in the table that a function chooses, for a sweep.
	keys func(chosen func(client.Object) bool) iter.Seq[Key]
}

// On returns a trigger for a table. When an object is created or deleted, or changes in a way that matters, it queues the keys
// that wakes returns for that object.
func On[T client.Object](t store.Table[T], wakes func(T) []Key) Trigger {
	return OnlyWhen(t, func(before, after T) bool { return t.Matters(before, after) }, wakes)
}

// OnlyWhen is like On, but the caller decides which changes matter.
func OnlyWhen[T client.Object](t store.Table[T], matters func(before, after T) bool, wakes func(T) []Key) Trigger {
	watch := func(leader *Leader, q *queue) error {
		wake := func(object T, resync bool) {
			for _, key := range wakes(object) {
				q.wake(key, priority(object, resync))
			}
		}
		_, err := t.Informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(item any, initial bool) {
				if leader.Term() != nil {
					wake(item.(T), initial)
				}
			},
			DeleteFunc: func(item any) {
				if leader.Term() != nil {
					wake(store.LastState[T](item), false)
				}
			},
			UpdateFunc: func(old, current any) {
				before, after := old.(T), current.(T)
				if resync := store.IsResync(before, after); leader.Term() != nil && matters(before, after) {
					wake(before, resync)
					wake(after, resync)
				}
			},
		})
		return err
	}
	keys := func(chosen func(client.Object) bool) iter.Seq[Key] {
		return func(yield func(Key) bool) {
			for _, object := range t.All() {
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
	return Trigger{watch, keys}
}

// OnOptional returns a trigger for the tables of some optional APIs, which come and go.
func OnOptional(apis *store.OptionalAPIs, kinds []*exposure.API, triggerFor func(*exposure.API, store.Table[client.Object]) Trigger) Trigger {
	watch := func(leader *Leader, q *queue) error {
		for _, api := range kinds {
			apis.Want(api, func(t store.Table[client.Object]) error { return triggerFor(api, t).watch(leader, q) })
		}
		return nil
	}
	keys := func(chosen func(client.Object) bool) iter.Seq[Key] {
		var keys []Key
		for _, api := range kinds {
			if t, watched := apis.Table(api); watched {
				keys = slices.AppendSeq(keys, triggerFor(api, t).keys(chosen))
			}
		}
		return slices.Values(keys)
	}
	return Trigger{watch, keys}
}

// OnDriver returns a trigger for the creation and deletion of our CSIDriver, which is an owner of some of our objects.
func OnDriver(s *store.Store, wakes func() []Key) Trigger {
	return OnlyWhen(s.Drivers, store.Replaced, func(d *storagev1.CSIDriver) []Key {
		if d.Name != v1alpha1.DriverName {
			return nil
		}
		return wakes()
	})
}

// OnEach returns a trigger that wakes the key of the changed object itself, if a function chooses that object.
func OnEach[T client.Object](t store.Table[T], chosen func(T) bool) Trigger {
	return On(t, func(object T) []Key {
		if !chosen(object) {
			return nil
		}
		return Keys(object)
	})
}

// AtStart returns a trigger that no event fires. Only a sweep queues its keys, as one does at the start of each term.
func AtStart(keys ...Key) Trigger {
	return Trigger{
		watch: func(*Leader, *queue) error { return nil },
		keys:  func(func(client.Object) bool) iter.Seq[Key] { return slices.Values(keys) },
	}
}

func anyObject(client.Object) bool { return true }

func isWaitingPod(object client.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && podstate.Waiting(pod)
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

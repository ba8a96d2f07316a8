package pod

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// promiseTime is how long room is kept for a write that the cache has not shown. It outlasts any reconcile.
const promiseTime = 2 * loop.Timeout

// extrasRoom keeps the extras of each namespace within their limits. It counts what the PodListeners hold, and what it has
// promised to pods whose write is under way, so that a burst of pods cannot all take the same room.
type extrasRoom struct {
	hasCounted func() bool

	mutex   sync.Mutex
	shares  map[string]map[string]extrasShare // by namespace, and by the name of the PodListeners
	waiting map[string]map[loop.Waker]bool    // the pods that were refused, by namespace
}

// extrasShare is the weight of one pod's extras.
type extrasShare struct {
	node             string
	stored, promised int
	promisedUntil    time.Time
}

func newExtrasRoom() *extrasRoom {
	return &extrasRoom{shares: map[string]map[string]extrasShare{}, waiting: map[string]map[loop.Waker]bool{}}
}

// watch counts the PodListeners from now on, and wakes the pods that were refused whenever room comes free.
func (r *extrasRoom) watch(table store.Table[*v1alpha1.PodListeners]) error {
	count := func(item any, exists bool) {
		for _, pod := range r.count(store.LastState[*v1alpha1.PodListeners](item), exists) {
			pod.Wake()
		}
	}
	handler, err := table.Informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { count(item, true) },
		UpdateFunc: func(_, item any) { count(item, true) },
		DeleteFunc: func(item any) { count(item, false) },
	})
	if err == nil {
		r.hasCounted = handler.HasSynced
	}
	return err
}

// count notes what a PodListeners holds now, and returns the pods that should ask again.
func (r *extrasRoom) count(object *v1alpha1.PodListeners, exists bool) []loop.Waker {
	weight := 0
	if exists {
		for _, extras := range object.Spec.Extras {
			weight += volume.Weight(&extras)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	share := r.shares[object.Namespace][object.Name]
	freesRoom := !exists || weight < share.stored
	if !exists || weight >= share.promised {
		share.promised = 0
	}
	share.node, share.stored = object.Labels[v1alpha1.LabelNode], weight
	r.set(object.Namespace, object.Name, share)
	if !freesRoom {
		return nil
	}
	defer delete(r.waiting, object.Namespace)
	return slices.Collect(maps.Keys(r.waiting[object.Namespace]))
}

// ask promises a scheduled pod room for extras of the weight load.Pod, or explains why there is none.
func (r *extrasRoom) ask(ctx context.Context, result *loop.Result, pod *corev1.Pod, load volume.Load) (*explain.Problem, error) {
	if !r.hasCounted() && !toolscache.WaitForCacheSync(ctx.Done(), r.hasCounted) {
		return nil, ctx.Err()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	name, node, now := v1alpha1.PodListenersName(pod.UID), v1alpha1.LabelValue(pod.Spec.NodeName), time.Now()
	load.OnNode, load.InNamespace = load.Pod, load.Pod
	countsPromises := false
	for other, share := range r.shares[pod.Namespace] {
		if share.promised > 0 && now.After(share.promisedUntil) {
			share.promised = 0
			r.set(pod.Namespace, other, share)
		}
		if other == name {
			continue
		}
		countsPromises = countsPromises || share.promised > 0
		load.InNamespace += max(share.stored, share.promised)
		if share.node == node {
			load.OnNode += max(share.stored, share.promised)
		}
	}
	problem := load.Check(pod.Name)
	if problem == nil {
		stored := r.shares[pod.Namespace][name].stored
		r.set(pod.Namespace, name, extrasShare{node: node, stored: stored, promised: load.Pod, promisedUntil: now.Add(promiseTime)})
		return nil, nil
	}
	if countsPromises { // No event tells of a promise that is not taken up.
		result.ComeBackIn(promiseTime)
	}
	if r.waiting[pod.Namespace] == nil {
		r.waiting[pod.Namespace] = map[loop.Waker]bool{}
	}
	r.waiting[pod.Namespace][result.Waker] = true
	return problem, nil
}

// set stores a share, or forgets it if it is empty, as most are.
func (r *extrasRoom) set(namespace, name string, share extrasShare) {
	if share.stored == 0 && share.promised == 0 {
		if delete(r.shares[namespace], name); len(r.shares[namespace]) == 0 {
			delete(r.shares, namespace)
		}
		return
	}
	if r.shares[namespace] == nil {
		r.shares[namespace] = map[string]extrasShare{}
	}
	r.shares[namespace][name] = share
}

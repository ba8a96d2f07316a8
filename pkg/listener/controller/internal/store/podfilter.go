package store

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
)

// newInformer makes the cache's informers. That of pods leaves out the pods that cannot concern us. Even trimmed to its
// name, a pod takes over a kilobyte, and most of a cluster's pods have nothing to do with listener volumes.
func newInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	if _, isPod := kind.(*corev1.Pod); isPod {
		filter := &podFilter{source: toolscache.ToListerWatcherWithContext(source)}
		source = &toolscache.ListWatch{ListWithContextFunc: filter.list, WatchFuncWithContext: filter.watch}
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}

// podFilter passes on the pods that may have a listener volume, and those that have a mount label or an option.
type podFilter struct {
	source toolscache.ListerWatcherWithContext

	// marked holds the UIDs of the pods that were passed on only for a label or an option. A pod's volumes never change, but
	// those do. Once the cache has such a pod, it must get all of its changes and its deletion too.
	marked sync.Map
}

func (f *podFilter) passes(pod *corev1.Pod) bool {
	if slices.ContainsFunc(pod.Spec.Volumes, mayConcernUs) {
		return true
	}
	if len(podstate.MountedListeners(pod)) > 0 || HasOptions(pod) {
		f.marked.Store(pod.UID, struct{}{})
	}
	_, passed := f.marked.Load(pod.UID)
	return passed
}

func (f *podFilter) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	page, err := f.source.ListWithContext(ctx, options)
	if pods, ok := page.(*corev1.PodList); ok && err == nil {
		pods.Items = slices.Clone(slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !f.passes(&pod) }))
	}
	return page, err
}

func (f *podFilter) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	all, err := f.source.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(all, func(e watch.Event) (watch.Event, bool) {
		pod, isPod := e.Object.(*corev1.Pod)
		if !isPod || e.Type == watch.Bookmark {
			return e, true
		}
		if e.Type == watch.Deleted {
			defer f.marked.Delete(pod.UID)
		}
		return e, f.passes(pod)
	}), nil
}

package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
)

// optionalAPIs watches the kinds that a cluster may lack, for as long as it has them. It asks discovery at its start
// and at that of each term, and otherwise only while a Listener is waiting for one of them.
type optionalAPIs struct {
	lifetime  context.Context
	mgr       manager.Manager
	store     *store
	loop      *runningLoop
	discovery discovery.DiscoveryInterface

	tables sync.Map // *exposure.API → table[client.Object]

	mu     sync.Mutex // held while asking discovery
	asked  time.Time
	answer error
}

func newOptionalAPIs(ctx context.Context, mgr manager.Manager, s *store, loop *runningLoop) (*optionalAPIs, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	a := &optionalAPIs{lifetime: ctx, mgr: mgr, store: s, loop: loop, discovery: d}
	// This finds the routes from an earlier class, which must be deleted, even if no class needs their API now. A standby does
	// it too, so that it has the routes at hand when it takes over.
	loop.shared.leader.atStart = append(loop.shared.leader.atStart, a.discoverUntilAnswered)
	return a, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		a.discoverUntilAnswered(ctx)
		return nil
	}))
}

func (a *optionalAPIs) discoverUntilAnswered(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(context.Context) (bool, error) { // It fails only when ctx ends.
		err := a.discover()
		if err != nil {
			klog.ErrorS(err, "Could not tell which route APIs the cluster has")
		}
		return err == nil, nil
	})
}

func (a *optionalAPIs) table(api *exposure.API) (table[client.Object], bool) {
	value, _ := a.tables.Load(api)
	t, ok := value.(table[client.Object])
	return t, ok
}

// get returns a cached object, or nil if it or its API does not exist.
func (a *optionalAPIs) get(api *exposure.API, namespace, name string) client.Object {
	if t, ok := a.table(api); ok {
		return t.get(namespace, name)
	}
	return nil
}

// await waits until the cache of an API is filled, so that get can be trusted, and then returns true. It returns false
// if the cluster lacks the API.
func (a *optionalAPIs) await(ctx context.Context, api *exposure.API) (bool, error) {
	t, watched := a.table(api)
	if !watched {
		err := a.discover()
		if t, watched = a.table(api); !watched {
			return false, err
		}
	}
	// A broken API must not hold the workers that other Listeners need.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !t.informer.HasSynced() && !toolscache.WaitForCacheSync(ctx.Done(), t.informer.HasSynced) {
		return false, fmt.Errorf("the cache of %ss is still filling", api.Kind)
	}
	return true, nil
}

// discover starts to watch the kinds that have been installed since the last call. Many Listeners may call it at once,
// so it reuses its result for a second.
func (a *optionalAPIs) discover() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.asked) < time.Second {
		return a.answer
	}
	_, lists, err := a.discovery.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if partial {
		err = nil // Somebody else's broken API is no concern of ours.
	}
	for _, api := range exposure.APIs() {
		_, watched := a.table(api)
		served := slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == api.Resource.GroupVersion().String() &&
				slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == api.Resource.Resource })
		})
		err = errors.Join(err, failed[api.Resource.GroupVersion()])
		if served && !watched {
			err = errors.Join(err, a.watch(api))
		}
	}
	a.asked, a.answer = time.Now(), err
	return err
}

func (a *optionalAPIs) watch(api *exposure.API) error {
	rest, err := apiutil.RESTClientForGVK(api.Resource.GroupVersion().WithKind(api.Kind), true, false,
		a.mgr.GetConfig(), serializer.NewCodecFactory(a.mgr.GetScheme()), a.mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("make a client for %s: %w", api.Resource, err)
	}
	ctx, stop := context.WithCancel(a.lifetime)
	t := table[client.Object]{toolscache.NewSharedIndexInformer(
		toolscache.NewListWatchFromClient(rest, api.Resource.Resource, metav1.NamespaceAll, fields.Everything()), api.New(), 0, nil)}
	if err := errors.Join(
		t.informer.SetTransform(trimmerFor(api)),
		t.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
			if apierrors.IsNotFound(err) { // The API has been removed.
				a.tables.Delete(api)
				stop()
				return
			}
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}),
		a.loop.watch(a.triggerFor(api, t)),
	); err != nil {
		stop()
		return fmt.Errorf("watch %s: %w", api.Resource, err)
	}
	a.tables.Store(api, t)
	go t.informer.RunWithContext(ctx)
	return nil
}

// triggerFor wakes the Listeners that an object of an API concerns.
func (a *optionalAPIs) triggerFor(api *exposure.API, t table[client.Object]) trigger {
	if api.IsRoute() {
		return on(a.store, t, func(route client.Object) []types.NamespacedName {
			return keysOf(a.store.listenersByKeys(listenerKey(route.GetNamespace(), route.GetName()))...)
		})
	}
	// Only changes to a Gateway's spec count. Its status holds the number of its routes, so each new route would
	// otherwise wake the Listeners of all the others.
	return onlyWhen(t, specChanged, func(parent client.Object) []types.NamespacedName {
		var keys []types.NamespacedName
		for _, class := range a.store.classes.all() {
			if exposure.ParentName(class) == parent.GetName() {
				keys = append(keys, keysOf(a.store.listeners.by(byClass, class.Name)...)...)
			}
		}
		return keys
	})
}

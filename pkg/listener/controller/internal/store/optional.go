package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
)

// OptionalAPIs watches the kinds that a cluster may lack, for as long as it has them. It asks discovery when it is told to,
// when a watch finds its kind gone, and while somebody is waiting for a kind.
type OptionalAPIs struct {
	Discovery discovery.ServerResourcesInterface
	// Lost is called when a kind has left the cluster. Its watch may have ended before it told of the last deletions.
	Lost func()

	store   *Store
	onWatch map[*exposure.API]func(Table[client.Object]) error
	tables  sync.Map // *exposure.API → Table[client.Object]

	mutex  sync.Mutex // held while asking discovery
	asked  time.Time
	answer error
}

// Want adds a kind, with the function that is called whenever its watch begins. Call it before the cache starts.
func (a *OptionalAPIs) Want(api *exposure.API, begun func(Table[client.Object]) error) {
	if a.onWatch == nil {
		a.onWatch = map[*exposure.API]func(Table[client.Object]) error{}
	}
	a.onWatch[api] = begun
}

// Discover looks for the APIs, until the API server has answered or ctx ends.
func (a *OptionalAPIs) Discover(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(context.Context) (bool, error) { // It fails only when ctx ends.
		err := a.discover(ctx)
		if err != nil {
			klog.ErrorS(err, "Could not tell which optional APIs the cluster has")
		}
		return err == nil, nil
	})
}

func (a *OptionalAPIs) onWatchError(ctx context.Context, r *toolscache.Reflector, err error) {
	if apierrors.IsNotFound(err) {
		err = errors.Join(err, a.discover(ctx))
	}
	toolscache.DefaultWatchErrorHandler(ctx, r, err)
}

// Table returns the table of an API, if that is being watched.
func (a *OptionalAPIs) Table(api *exposure.API) (Table[client.Object], bool) {
	value, _ := a.tables.Load(api)
	t, ok := value.(Table[client.Object])
	return t, ok
}

// Get returns a cached object, or nil if it or its API does not exist.
func (a *OptionalAPIs) Get(api *exposure.API, namespace, name string) client.Object {
	if t, ok := a.Table(api); ok {
		return t.Get(namespace, name)
	}
	return nil
}

// Await waits until the cache of an API is filled, so that Get can be trusted, and then returns true. It returns false
// if the cluster lacks the API.
func (a *OptionalAPIs) Await(ctx context.Context, api *exposure.API) (bool, error) {
	t, watched := a.Table(api)
	if !watched {
		err := a.discover(ctx)
		if t, watched = a.Table(api); !watched {
			return false, err
		}
	}
	// A broken API must not hold the workers that other Listeners need.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !t.Informer.HasSynced() && !toolscache.WaitForCacheSync(ctx.Done(), t.Informer.HasSynced) {
		return false, fmt.Errorf("the cache of %ss is still filling", api.Kind)
	}
	return true, nil
}

// discover watches the kinds that the cluster serves, and no others. Many Listeners may call it at once, so it reuses its
// result for a second.
func (a *OptionalAPIs) discover(ctx context.Context) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if time.Since(a.asked) < time.Second {
		return a.answer
	}
	var errs []error
	for api := range a.onWatch {
		served, err := a.isServed(api)
		switch _, watched := a.Table(api); {
		case err != nil:
		case served && !watched:
			err = a.watch(ctx, api)
		case watched && !served:
			a.tables.Delete(api)
			err = a.store.informers.RemoveInformer(ctx, api.New())
			a.Lost()
		}
		errs = append(errs, err)
	}
	a.asked, a.answer = time.Now(), errors.Join(errs...)
	return a.answer
}

func (a *OptionalAPIs) isServed(api *exposure.API) (bool, error) {
	list, err := a.Discovery.ServerResourcesForGroupVersion(api.Resource.GroupVersion().String())
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == api.Resource.Resource }), nil
}

func (a *OptionalAPIs) watch(ctx context.Context, api *exposure.API) error {
	var t Table[client.Object]
	if err := openTable[client.Object](ctx, a.store, &t, api.New(), indexes[client.Object]{ByPod: RequestKeys[client.Object]}); err != nil {
		return err
	}
	a.tables.Store(api, t)
	return a.onWatch[api](t)
}

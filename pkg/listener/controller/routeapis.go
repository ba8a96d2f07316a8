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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const kindGateway listener.Kind = "Gateway"

type optionalKind struct {
	resource schema.GroupVersionResource
	empty    client.Object
	remedy   string
}

var optionalKinds = map[listener.Kind]optionalKind{
	listener.KindRoute:     {route.GroupVersion.WithResource("routes"), &route.Route{}, "Routes need OpenShift, so use another class"},
	listener.KindTLSRoute:  {gatewayResource("tlsroutes"), &gatewayv1.TLSRoute{}, "install the Gateway API 1.5 or later, or use another class"},
	listener.KindHTTPRoute: {gatewayResource("httproutes"), &gatewayv1.HTTPRoute{}, "install the Gateway API, or use another class"},
	kindGateway:            {gatewayResource("gateways"), &gatewayv1.Gateway{}, "install the Gateway API, or use another class"},
}

func gatewayResource(name string) schema.GroupVersionResource {
	return schema.GroupVersion(gatewayv1.GroupVersion).WithResource(name)
}

// routeAPIs watches the kinds that a cluster may lack, for as long as it has them. It asks discovery at the start,
// and after that only while a Listener is waiting for one of them.
type routeAPIs struct {
	lifetime   context.Context
	mgr        manager.Manager
	store      *store
	controller controller.Controller
	discovery  discovery.DiscoveryInterface

	tables sync.Map // listener.Kind → table[client.Object]

	mu     sync.Mutex // held while asking discovery
	asked  time.Time
	answer error
}

func newRouteAPIs(ctx context.Context, mgr manager.Manager, s *store, c controller.Controller) (*routeAPIs, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	a := &routeAPIs{lifetime: ctx, mgr: mgr, store: s, controller: c, discovery: d}
	// Routes that no class asks for any more must be found too, so this does not wait for a need.
	return a, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(context.Context) (bool, error) { // It fails only at shutdown.
			err := a.discover()
			if err != nil {
				klog.ErrorS(err, "Could not tell which route APIs the cluster has")
			}
			return err == nil, nil
		})
		return nil
	}))
}

func (a *routeAPIs) table(kind listener.Kind) (table[client.Object], bool) {
	value, _ := a.tables.Load(kind)
	t, ok := value.(table[client.Object])
	return t, ok
}

// get returns a cached object, or nil if it or its API does not exist.
func (a *routeAPIs) get(kind listener.Kind, namespace, name string) client.Object {
	if t, ok := a.table(kind); ok {
		return t.get(namespace, name)
	}
	return nil
}

// require returns once get can be trusted for a kind, or explains that the cluster lacks it.
func (a *routeAPIs) require(ctx context.Context, kind listener.Kind) (*listener.Problem, error) {
	var err error
	if _, ok := a.table(kind); !ok {
		err = a.discover()
	}
	t, ok := a.table(kind)
	switch {
	case !ok && err != nil:
		return nil, err
	case !ok:
		k := optionalKinds[kind]
		return listener.Problemf(v1alpha1.ReasonAPINotInstalled, "the cluster has no %ss (%s); %s", kind, k.resource.GroupVersion(), k.remedy), nil
	}
	// A broken API must not hold the workers that other Listeners need.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !t.informer.HasSynced() && !toolscache.WaitForCacheSync(ctx.Done(), t.informer.HasSynced) {
		return nil, fmt.Errorf("the cache of %ss is still filling", kind)
	}
	return nil, nil
}

// discover starts to watch the kinds that have appeared. Many Listeners may be waiting, so an answer lasts a second.
func (a *routeAPIs) discover() error {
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
	for kind, k := range optionalKinds {
		_, watched := a.table(kind)
		served := slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == k.resource.GroupVersion().String() &&
				slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == k.resource.Resource })
		})
		if err = errors.Join(err, failed[k.resource.GroupVersion()]); served && !watched {
			err = errors.Join(err, a.watch(kind, k))
		}
	}
	a.asked, a.answer = time.Now(), err
	return err
}

func (a *routeAPIs) watch(kind listener.Kind, k optionalKind) error {
	rest, err := apiutil.RESTClientForGVK(k.resource.GroupVersion().WithKind(string(kind)), true, false,
		a.mgr.GetConfig(), serializer.NewCodecFactory(a.mgr.GetScheme()), a.mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("make a client for %s: %w", k.resource, err)
	}
	ctx, stop := context.WithCancel(a.lifetime)
	t := table[client.Object]{toolscache.NewSharedIndexInformer(
		toolscache.NewListWatchFromClient(rest, k.resource.Resource, metav1.NamespaceAll, fields.Everything()), k.empty, 0, nil)}
	if err := errors.Join(
		t.informer.SetTransform(trim),
		t.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
			if apierrors.IsNotFound(err) { // The API has been removed.
				a.tables.Delete(kind)
				stop()
				return
			}
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}),
		a.controller.Watch(on(a.store, t, a.listenersOf)),
	); err != nil {
		stop()
		return fmt.Errorf("watch %s: %w", k.resource, err)
	}
	a.tables.Store(kind, t)
	go t.informer.RunWithContext(ctx)
	return nil
}

func (a *routeAPIs) listenersOf(object client.Object) []types.NamespacedName {
	if _, ok := object.(*gatewayv1.Gateway); !ok {
		return keysOf(a.store.listenersByKeys(listenerKey(object.GetNamespace(), object.GetName()))...)
	}
	var keys []types.NamespacedName
	for _, class := range a.store.classes.all() {
		if class.Spec.Gateway != nil && class.Spec.Gateway.ParentRef.Name == object.GetName() {
			keys = append(keys, keysOf(a.store.listeners.by(byClass, class.Name)...)...)
		}
	}
	return keys
}

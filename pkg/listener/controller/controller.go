// Package controller holds the reconcilers. Each reads from the cache, asks the packages under internal/decide
// what should exist, and writes the difference.
//
//	claim     PersistentVolumeClaim → PersistentVolume, and its pin
//	pod       Pod → Listener by class, mount label, PodListeners
//	listener  Listener → Service, route or ports of a shared load balancer, status
//	group     ListenerGroup → status, ConfigMap
//	balancer  shared load balancer or number that no Listener uses → deleted or freed
//	slices    Pod behind a shared load balancer → EndpointSlices
//	migration EndpointSlice of storage format 2 → those of its pods
//	lifetime  Listener of a volume that has ended → deleted
//	stale     PodListeners from a backup → deleted
//	reclaim   released PersistentVolume → deleted
//	preset    missing ListenerClass → created
//	declared  ListenerClass of the Helm value listenerClasses → created, changed or deleted
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/dnswait"
	"github.com/listener-csi/listener-csi/internal/leadership"
	"github.com/listener-csi/listener-csi/internal/reconnect"
	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// controllerName is what the controller is called in Events, managed fields and its Lease.
const controllerName = "listener-controller"

// Options configure the controller.
type Options struct {
	listener.Settings

	Preset         string
	LeaderElection bool
	MetricsAddress string
	HealthAddress  string
	// SyncPeriod is how often every object is looked at again, though no event asks for it. Zero means ten hours.
	SyncPeriod time.Duration
	// DeclaredClasses are the ListenerClasses that the controller creates and keeps up to date, as a JSON object of specs
	// by name. It may be empty.
	DeclaredClasses string
	// LeaseDuration is how long the other replicas wait for a leader that has fallen silent. Zero means seven seconds.
	LeaseDuration time.Duration
	// SharedBalancerGrace is how long a shared load balancer outlives its last Listener, so that a pod which restarts
	// keeps its address.
	SharedBalancerGrace time.Duration
	// ProfileAddress is where to serve Go's profiles. If it is empty, they are not served.
	ProfileAddress string
}

// Run runs the controller until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	presets, err := exposure.Preset(options.Preset)
	if err != nil {
		return err
	}
	declared, err := exposure.ParseDeclaredClasses(options.DeclaredClasses)
	if err != nil {
		return fmt.Errorf("read --listener-classes, which the Helm value listenerClasses sets: %w", err)
	}
	presets = slices.DeleteFunc(presets, func(class v1alpha1.ListenerClass) bool { return declared[class.Name] != nil })
	mgr, err := newManager(config, options)
	if err != nil {
		return fmt.Errorf("set up the manager: %w", err)
	}
	s, err := newStore(ctx, mgr)
	if err != nil {
		return fmt.Errorf("set up the cache (are the CRDs installed?): %w", err)
	}
	leader := &leader{}
	events, err := newEventReporter(ctx, mgr, leader)
	if err != nil {
		return fmt.Errorf("set up Events: %w", err)
	}
	dns, err := newDNSWaiter(ctx, options.ClusterDomain)
	if err != nil {
		return fmt.Errorf("set up DNS look-ups: %w", err)
	}
	leader.atStart = append(leader.atStart, func(term context.Context) { context.AfterFunc(term, dns.ForgetAll) })
	shared := reconciler{
		leader:    leader,
		Client:    mgr.GetClient(),
		live:      mgr.GetAPIReader(),
		sweeps:    make(turns, 1),
		store:     s,
		events:    events,
		pacer:     &pacer{utilcache.NewExpiring()},
		timers:    timers{utilcache.NewExpiring(), leader},
		deletions: newDeletions(),
		poolLocks: keymutex.NewHashed(256),
		dns:       dns,
		settings:  exposure.Settings(options.Settings),
		presets:   presets,
	}
	if err := errors.Join(
		addListenerReconciler(ctx, mgr, shared),
		addBalancerReconciler(mgr, shared, options.SharedBalancerGrace),
		addSliceReconcilers(mgr, shared),
		addGroupReconciler(mgr, shared),
		addPodReconciler(mgr, shared),
		addClaimReconciler(mgr, shared),
		addReclaimReconciler(mgr, shared),
		addLifetimeReconciler(mgr, shared),
		addStaleReconciler(mgr, shared),
		addPresetReconciler(mgr, shared),
		addDeclaredReconciler(mgr, shared, declared),
		leader.joinElection(mgr, options),
		shared.logOthersDeletions(),
		registerMetrics(s),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", func(r *http.Request) error {
			if !mgr.GetCache().WaitForCacheSync(r.Context()) {
				return errors.New("the cache is still filling")
			}
			return nil
		}),
	); err != nil {
		return fmt.Errorf("set up the reconcilers: %w", err)
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(appsv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme, v1alpha1.AddToScheme)
	for _, api := range exposure.APIs() {
		builder.Register(api.AddToScheme)
	}
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	ofAGroup, err := labels.Parse(v1alpha1.LabelGroup)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // API Priority and Fairness protects the server; a limit here would only delay pods.
	config.Wrap(reconnect.Watches)
	config.Wrap(leadership.Fence)
	return manager.New(config, manager.Options{
		Scheme: scheme,
		Cache: cache.Options{
			NewInformer: newInformer, DefaultTransform: trim, ReaderFailOnMissingInformer: true, SyncPeriod: new(cmp.Or(options.SyncPeriod, 10*time.Hour)),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.ConfigMap{}:          {Label: ofAGroup},
				&discoveryv1.EndpointSlice{}: {Label: labels.SelectorFromSet(labels.Set{discoveryv1.LabelManagedBy: sharedport.ManagedBy})},
			},
		},
		Client:                 client.Options{FieldOwner: controllerName},
		NewClient:              newClient,
		PprofBindAddress:       options.ProfileAddress,
		Metrics:                metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress: options.HealthAddress,
	})
}

// reconciler is what all reconcilers share.
type reconciler struct {
	client.Client

	leader    *leader
	live      client.Reader // It asks the API server, and not the cache.
	sweeps    turns
	store     *store
	events    *eventReporter
	pacer     *pacer
	timers    timers
	deletions deletions
	poolLocks keymutex.KeyMutex // see lockPool
	dns       *dnswait.Waiter[dnsUser]
	settings  exposure.Settings
	presets   []v1alpha1.ListenerClass
}

// fetch returns a copy of an object that reflects our own writes, or nil if there is none.
func fetch[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Package store is the controller's cache: what it keeps of each object, its indexes, and the relations between objects.
package store

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Store holds the cached objects. Each relation between them has an index, so the work that one change causes does
// not grow with the cluster. Some rare cases scan a whole table instead: a claim from a backup, and a change to our
// StorageClass or CSIDriver. A ListenerGroup scans the Listeners of its namespace.
type Store struct {
	Namespaces     Table[*corev1.Namespace]
	Pods           Table[*corev1.Pod]
	Nodes          Table[*corev1.Node]
	Services       Table[*corev1.Service]
	Slices         Table[*discoveryv1.EndpointSlice] // only ours
	Claims         Table[*corev1.PersistentVolumeClaim]
	Volumes        Table[*corev1.PersistentVolume]
	StorageClasses Table[*storagev1.StorageClass]
	Drivers        Table[*storagev1.CSIDriver]
	Classes        Table[*v1alpha1.ListenerClass]
	Listeners      Table[*v1alpha1.Listener]
	PodListeners   Table[*v1alpha1.PodListeners]
	Groups         Table[*v1alpha1.ListenerGroup]
	ConfigMaps     Table[*corev1.ConfigMap] // only those of groups, of CAs, and the ledgers of shared load balancers
	StatefulSets   Table[*appsv1.StatefulSet]

	// Certificates is nil if the controller issues none.
	Certificates *CertificateTables
	Optional     *OptionalAPIs
	// Live asks the API server, and not the cache.
	Live client.Reader

	informers cache.Informers
	client    client.Reader
}

// CacheOptions returns the settings of the cache that a Store needs.
func CacheOptions(syncPeriod time.Duration, optional *OptionalAPIs) cache.Options {
	ofAGroup, err := labels.Parse(v1alpha1.LabelGroup)
	utilruntime.Must(err)
	return cache.Options{
		NewInformer: newInformer, DefaultTransform: trim, DefaultWatchErrorHandler: optional.onWatchError,
		ReaderFailOnMissingInformer: true, SyncPeriod: &syncPeriod,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}:          {Label: ofAGroup},
			&discoveryv1.EndpointSlice{}: {Label: labels.SelectorFromSet(labels.Set{discoveryv1.LabelManagedBy: sharedport.ManagedBy})},
		},
	}
}

// New opens the tables. cached is a client from NewClient, and optional is what CacheOptions was given.
func New(ctx context.Context, informers cache.Informers, cached, live client.Reader, optional *OptionalAPIs) (*Store, error) {
	s := &Store{Optional: optional, Live: live, informers: informers, client: cached}
	optional.store = s
	return s, errors.Join(
		openTable(ctx, s, &s.Namespaces, &corev1.Namespace{}, nil),
		openTable(ctx, s, &s.Pods, &corev1.Pod{}, podIndexes),
		openTable(ctx, s, &s.Nodes, &corev1.Node{}, nodeIndexes),
		openTable(ctx, s, &s.Services, &corev1.Service{}, serviceIndexes),
		openTable(ctx, s, &s.Slices, &discoveryv1.EndpointSlice{}, sliceIndexes),
		openTable(ctx, s, &s.Claims, &corev1.PersistentVolumeClaim{}, claimIndexes),
		openTable(ctx, s, &s.Volumes, &corev1.PersistentVolume{}, volumeIndexes),
		openTable(ctx, s, &s.StorageClasses, &storagev1.StorageClass{}, nil),
		openTable(ctx, s, &s.Drivers, &storagev1.CSIDriver{}, nil),
		openTable(ctx, s, &s.Classes, &v1alpha1.ListenerClass{}, nil),
		openTable(ctx, s, &s.Listeners, &v1alpha1.Listener{}, listenerIndexes),
		openTable(ctx, s, &s.PodListeners, &v1alpha1.PodListeners{}, podListenersIndexes),
		openTable(ctx, s, &s.Groups, &v1alpha1.ListenerGroup{}, groupIndexes),
		openTable(ctx, s, &s.ConfigMaps, &corev1.ConfigMap{}, nil),
		openTable(ctx, s, &s.StatefulSets, &appsv1.StatefulSet{}, nil),
	)
}

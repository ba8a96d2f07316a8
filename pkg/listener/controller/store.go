package controller

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// store holds the cached objects. Each relation between them has an index, so the work that one change causes does
// not grow with the cluster. Some rare cases scan a whole table instead: a claim from a backup (namesOthersVolume), a
// PodListeners without an owner (removeStale), a node port that is taken (nodePortTaken), and a change to our
// StorageClass or CSIDriver. A ListenerGroup scans the Listeners of its namespace.
type store struct {
	pods           table[*corev1.Pod]
	nodes          table[*corev1.Node]
	services       table[*corev1.Service]
	slices         table[*discoveryv1.EndpointSlice] // only ours
	claims         table[*corev1.PersistentVolumeClaim]
	volumes        table[*corev1.PersistentVolume]
	storageClasses table[*storagev1.StorageClass]
	drivers        table[*storagev1.CSIDriver]
	classes        table[*v1alpha1.ListenerClass]
	listeners      table[*v1alpha1.Listener]
	podListeners   table[*v1alpha1.PodListeners]
	groups         table[*v1alpha1.ListenerGroup]
	configMaps     table[*corev1.ConfigMap] // only those of groups, and the ledgers of shared load balancers
	statefulSets   table[*appsv1.StatefulSet]
}

func newStore(ctx context.Context, mgr manager.Manager) (*store, error) {
	var s store
	var errs [14]error
	c := mgr.GetCache()
	s.pods, errs[0] = newTable(ctx, c, &corev1.Pod{}, indexes[*corev1.Pod]{
		byListener: podListenerKeys,
		byClaim:    podClaimKeys,
		byClass:    podClassKeys,
		byGroup:    podGroupKeys,
		byNode:     func(p *corev1.Pod) []string { return keyIfSet(v1alpha1.LabelValue(p.Spec.NodeName)) },
		byWorkload: func(p *corev1.Pod) []string { return keyIfSet(workloadKey(p)) },
		byPluginNode: func(p *corev1.Pod) []string {
			if !isPlugin(p) {
				return nil
			}
			return keyIfSet(p.Spec.NodeName)
		},
	})
	s.nodes, errs[1] = newTable(ctx, c, &corev1.Node{}, indexes[*corev1.Node]{
		byNode: func(n *corev1.Node) []string { return keyIfSet(v1alpha1.LabelValue(n.Name)) },
	})
	s.claims, errs[2] = newTable(ctx, c, &corev1.PersistentVolumeClaim{}, indexes[*corev1.PersistentVolumeClaim]{
		byListener: claimListenerKeys,
		byGroup:    func(c *corev1.PersistentVolumeClaim) []string { return groupKeys(c.Namespace, c.Annotations) },
		byOldVolume: func(c *corev1.PersistentVolumeClaim) []string {
			if !isRestored(c) {
				return nil
			}
			return keyIfSet(c.Spec.VolumeName)
		},
		byClass: func(c *corev1.PersistentVolumeClaim) []string {
			class, _ := volume.Target(c.Annotations)
			return keyIfSet(class)
		},
	})
	s.volumes, errs[3] = newTable(ctx, c, &corev1.PersistentVolume{}, indexes[*corev1.PersistentVolume]{
		byListener: volumeListenerKeys,
		byNode:     func(pv *corev1.PersistentVolume) []string { return keyIfSet(volume.PinnedNode(pv)) },
	})
	s.listeners, errs[4] = newTable(ctx, c, &v1alpha1.Listener{}, indexes[*v1alpha1.Listener]{
		// A Listener is also indexed under its Service's name, so that it can be found from the Service.
		byListener: func(l *v1alpha1.Listener) []string {
			return []string{listenerKey(l.Namespace, l.Name), listenerKey(l.Namespace, v1alpha1.ServiceName(l.Name))}
		},
		byClass: func(l *v1alpha1.Listener) []string { return keyIfSet(exposure.ClassName(l)) },
		byLastClass: func(l *v1alpha1.Listener) []string {
			if l.Status.ClassName == exposure.ClassName(l) {
				return nil
			}
			return keyIfSet(l.Status.ClassName)
		},
		byEndpoint: endpointKeys,
		byPool:     listenerPoolKeys,
	})
	s.services, errs[5] = newTable(ctx, c, &corev1.Service{}, indexes[*corev1.Service]{
		byPool: func(o *corev1.Service) []string {
			if !sharedport.IsBalancer(o) {
				return nil
			}
			return []string{balancerPoolKey(o.Namespace, o.Name)}
		},
	})
	s.storageClasses, errs[6] = newTable(ctx, c, &storagev1.StorageClass{}, nil)
	s.classes, errs[7] = newTable(ctx, c, &v1alpha1.ListenerClass{}, nil)
	s.podListeners, errs[8] = newTable(ctx, c, &v1alpha1.PodListeners{}, nil)
	s.drivers, errs[9] = newTable(ctx, c, &storagev1.CSIDriver{}, nil)
	s.slices, errs[10] = newTable(ctx, c, &discoveryv1.EndpointSlice{}, indexes[*discoveryv1.EndpointSlice]{
		byPod: func(o *discoveryv1.EndpointSlice) []string { return []string{o.Namespace + "/" + sharedport.PodOf(o)} },
	})
	s.groups, errs[11] = newTable(ctx, c, &v1alpha1.ListenerGroup{}, indexes[*v1alpha1.ListenerGroup]{
		bySource: func(g *v1alpha1.ListenerGroup) []string {
			if source, isMirror := group.SourceOf(g); isMirror {
				return []string{source.String()}
			}
			return nil
		},
	})
	s.configMaps, errs[12] = newTable(ctx, c, &corev1.ConfigMap{}, nil)
	s.statefulSets, errs[13] = newTable(ctx, c, &appsv1.StatefulSet{}, nil)
	return &s, errors.Join(errs[:]...)
}

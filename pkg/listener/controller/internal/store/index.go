package store

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Index names an index of a table.
type Index string

// The indexes, each with what its keys are.
const (
	ByListener   Index = "listener"    // see ListenerKey
	ByClaim      Index = "claim"       // namespace/name
	ByClass      Index = "class"       // the class's name
	ByLastClass  Index = "last-class"  // the classes in a Listener's status, other than the one in its spec
	BySource     Index = "source"      // namespace/name of the group that a mirror repeats
	ByEndpoint   Index = "endpoint"    // the key of an exposure.Stake
	ByPod        Index = "pod"         // namespace/name
	ByPool       Index = "pool"        // see PoolKey
	ByOldVolume  Index = "old-volume"  // the volume that a restored claim names
	ByWorkload   Index = "workload"    // see podstate.Workload
	ByPluginNode Index = "plugin-node" // the node of a pod that is our node plugin
	byGroup      Index = "group"       // namespace/name of the ListenerGroup that a volume reads
	byNode       Index = "node"        // the node's name as a label value
	byCertified  Index = "certified"   // the namespace of a PodListeners with certificates
	byKeptList   Index = "kept-list"   // one key, the empty one, because hardly any PodListeners is in it
)

var podIndexes = indexes[*corev1.Pod]{
	ByListener: func(p *corev1.Pod) []string { // PodsNaming finds the others through ByClaim.
		claims := podClaimKeys(p)
		return slices.DeleteFunc(PodListenerKeys(p), func(key string) bool { return slices.Contains(claims, key) })
	},
	ByClaim:      podClaimKeys,
	ByClass:      PodClassKeys,
	byGroup:      podGroupKeys,
	byNode:       func(p *corev1.Pod) []string { return keyIfSet(v1alpha1.LabelValue(p.Spec.NodeName)) },
	ByWorkload:   func(p *corev1.Pod) []string { return keyIfSet(podstate.Workload(p)) },
	ByPluginNode: func(p *corev1.Pod) []string { return keyIf(podstate.IsPlugin(p), p.Spec.NodeName) },
}

var nodeIndexes = indexes[*corev1.Node]{
	byNode: func(n *corev1.Node) []string { return keyIfSet(v1alpha1.LabelValue(n.Name)) },
}

var claimIndexes = indexes[*corev1.PersistentVolumeClaim]{
	ByListener:  claimListenerKeys,
	byGroup:     func(c *corev1.PersistentVolumeClaim) []string { return groupKeys(c.Namespace, c.Annotations) },
	ByOldVolume: func(c *corev1.PersistentVolumeClaim) []string { return keyIf(volume.IsRestored(c), c.Spec.VolumeName) },
	ByClass: func(c *corev1.PersistentVolumeClaim) []string {
		class, _ := volume.Target(c.Annotations)
		return keyIfSet(class)
	},
}

var volumeIndexes = indexes[*corev1.PersistentVolume]{
	ByListener: func(pv *corev1.PersistentVolume) []string { // VolumesOfListener finds the others through their claims.
		claim := pv.Spec.ClaimRef
		return slices.DeleteFunc(VolumeListenerKeys(pv), func(key string) bool { return key == claim.Namespace+"/"+claim.Name })
	},
	byNode: func(pv *corev1.PersistentVolume) []string { return keyIfSet(volume.PinnedNode(pv)) },
}

var listenerIndexes = indexes[*v1alpha1.Listener]{
	// A Listener is also indexed under its Service's name, so that it can be found from the Service.
	ByListener: func(l *v1alpha1.Listener) []string {
		return []string{ListenerKey(l.Namespace, l.Name), ListenerKey(l.Namespace, v1alpha1.ServiceName(l.Name))}
	},
	ByClass: func(l *v1alpha1.Listener) []string { return keyIfSet(exposure.ClassName(l)) },
	ByLastClass: func(l *v1alpha1.Listener) []string {
		return append(keyIf(l.Status.ClassName != exposure.ClassName(l), l.Status.ClassName), keyIfSet(l.Status.FormerClassName)...)
	},
	ByEndpoint: endpointKeys,
	ByPool:     ListenerPoolKeys,
}

var serviceIndexes = indexes[*corev1.Service]{
	ByPool: func(o *corev1.Service) []string {
		if !sharedport.IsBalancer(o) {
			return nil
		}
		return []string{BalancerPoolKey(o.Namespace, o.Name)}
	},
}

var sliceIndexes = indexes[*discoveryv1.EndpointSlice]{
	ByPod: func(o *discoveryv1.EndpointSlice) []string { return []string{o.Namespace + "/" + sharedport.PodOf(o)} },
}

var groupIndexes = indexes[*v1alpha1.ListenerGroup]{
	BySource: func(g *v1alpha1.ListenerGroup) []string {
		source, isMirror := group.SourceOf(g)
		return keyIf(isMirror, source.String())
	},
}

var podListenersIndexes = indexes[*v1alpha1.PodListeners]{
	byCertified: func(p *v1alpha1.PodListeners) []string { return keyIf(len(p.Spec.Certificates) > 0, p.Namespace) },
	byKeptList: func(p *v1alpha1.PodListeners) []string {
		for _, extras := range p.Spec.Extras {
			if len(extras.Members) > 0 && explain.ReadyReason(p.Status.Conditions) != v1alpha1.ReasonReady {
				return []string{""}
			}
		}
		return nil
	},
}

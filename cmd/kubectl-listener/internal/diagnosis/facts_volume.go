package diagnosis

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// volumeFacts holds the objects that one volume leads to, as far as they exist and could be read.
type volumeFacts struct {
	corev1.Volume

	overrides volume.Overrides
	groupName string
	group     kube.Read[v1alpha1.ListenerGroup]

	claimName    string // empty if inline
	claim        kube.Read[corev1.PersistentVolumeClaim]
	claimEvents  []corev1.Event
	host         string // the pod that the claim is named after, if ours is only its guest; see volume.HostOf
	storageClass kube.Read[storagev1.StorageClass]
	pvName       string
	pv           kube.Read[corev1.PersistentVolume]
	pinnedNode   kube.Read[corev1.Node]

	byName       bool // whether it joins a Listener by name
	listenerName string
	listener     kube.Read[v1alpha1.Listener]
	className    string
	class        kube.Read[v1alpha1.ListenerClass]
	service      kube.Read[corev1.Service]
	way          *exposure.Way // nil if it is not known
	route        kube.Read[metav1.PartialObjectMetadata]
	parent       metav1.Object // what the route attaches to, if it could be read

	// These are read only if the Listener has a number on a shared load balancer.
	balancer kube.Read[corev1.Service]
	slices   kube.Read[discoveryv1.EndpointSliceList] // all those of the load balancer
}

func (v *volumeFacts) gatherClaim(ctx context.Context, c *kube.Cluster, pod *corev1.Pod) {
	v.claimName = volume.ClaimName(pod, v.Volume)
	v.claim = kube.Get[corev1.PersistentVolumeClaim](ctx, c, pod.Namespace, v.claimName)
	v.storageClass = kube.Get[storagev1.StorageClass](ctx, c, "", v.storageClassName())
	claim := v.claim.Object
	if claim == nil {
		return
	}
	v.pvName = volume.BoundName(claim)
	v.pv = kube.Get[corev1.PersistentVolume](ctx, c, "", v.pvName)
	if claim.Status.Phase != corev1.ClaimBound {
		v.claimEvents = kube.EventsOf(ctx, c, claim)
	}
	pin := volume.PinnedNode(v.pv.OrEmpty())
	if pin == "" {
		return
	}
	if v.pinnedNode = kube.Get[corev1.Node](ctx, c, "", pin); v.pinnedNode.Missing() { // A long name is shortened in a pin.
		if nodes := kube.List[corev1.NodeList](ctx, c, client.MatchingLabels{v1alpha1.TopologyKey: pin}).OrEmpty().Items; len(nodes) > 0 {
			v.pinnedNode.Object = &nodes[0]
		}
	}
}

// gatherHost finds out whether the pod has another pod's claim. That pod's annotations then decide the Listener.
func (v *volumeFacts) gatherHost(ctx context.Context, c *kube.Cluster, pod *corev1.Pod) {
	v.host = volume.HostOf(v.claimName, pod, func(name string) *appsv1.StatefulSet {
		return kube.Get[appsv1.StatefulSet](ctx, c, pod.Namespace, name).Object
	})
	if host := kube.Get[corev1.Pod](ctx, c, pod.Namespace, v.host).Object; host != nil && v.claim.Object != nil {
		v.overrides = v.overrides.AsGuest(volume.OverridesOfClaim(v.claim.Object, []*corev1.Pod{host}))
	}
}

// claimTemplate returns the volume's claim, or what its claim will be, or an empty one.
func (v *volumeFacts) claimTemplate() *corev1.PersistentVolumeClaim {
	switch {
	case v.claim.Object != nil:
		return v.claim.Object
	case v.Ephemeral != nil:
		return &corev1.PersistentVolumeClaim{ObjectMeta: v.Ephemeral.VolumeClaimTemplate.ObjectMeta, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
	}
	return &corev1.PersistentVolumeClaim{}
}

func (v *volumeFacts) storageClassName() string {
	return ptr.Deref(v.claimTemplate().Spec.StorageClassName, "")
}

// attributes returns the options that decide the class or the Listener.
func (v *volumeFacts) attributes() map[string]string {
	if source := v.pv.OrEmpty().Spec.CSI; source != nil {
		return source.VolumeAttributes
	}
	return v.writtenOptions()
}

// options returns all the volume's options, or what is wrong with them.
func (v *volumeFacts) options() (volume.Options, *explain.Problem) {
	if claim := v.claim.Object; claim != nil {
		return volume.ParseBoundOptions(claim, v.attributes(), v.overrides)
	}
	return v.overrides.Parse(v.attributes(), explain.Volume(v.Name))
}

// ours reports whether the volume is known to reach our driver.
func (v *volumeFacts) ours() bool {
	if v.CSI != nil {
		return volume.IsInline(v.Volume)
	}
	return volume.IsListenerClaim(v.claimTemplate(), v.pv.Object, v.storageClass.Object)
}

// relevant reports whether a volume is a listener volume, is meant to be one, or may be one.
func (v *volumeFacts) relevant() bool {
	return v.ours() || kube.NamesTarget(v.attributes()) || kube.NamesTarget(v.claimTemplate().Annotations) || volume.GroupOf(v.writtenOptions()) != "" ||
		v.PersistentVolumeClaim != nil && v.claim.Object == nil
}

// findTarget works out which Listener and class the volume asks for. It leaves them empty if that cannot be told.
func (v *volumeFacts) findTarget(f *facts) {
	own := cmp.Or(v.claimName, volume.InlineListenerName(f.pod.Name, v.Name))
	class, name := volume.Target(v.overrides.Apply(v.attributes()))
	if entry, _ := f.entry(v.Name); v.pv.Err != nil && !v.overrides.ChangesTarget() && entry.ListenerName != "" && entry.ListenerName != own {
		// The PersistentVolume decides which Listener is used, but it could not be read. The entry is a better guide
		// than the claim, which may have been edited since it was bound.
		class, name = "", entry.ListenerName
	}
	options, problem := v.fillOrdinal(volume.Options{Name: name}, f.pod)
	if problem != nil || class == "" && name == "" {
		return
	}
	v.byName, v.listenerName, v.className = name != "", cmp.Or(options.Name, own), class
}

// fillOrdinal fills {ordinal} into options as the controller does, but knows only one of the pods that mount a claim.
func (v *volumeFacts) fillOrdinal(options volume.Options, pod *corev1.Pod) (volume.Options, *explain.Problem) {
	if v.claim.Object == nil || v.overrides.ChangesTarget() {
		return options.ForPod(pod)
	}
	return options.ForClaim(v.claim.Object, []*corev1.Pod{pod})
}

// writtenOptions returns the options as the inline volume or the claim has them.
func (v *volumeFacts) writtenOptions() map[string]string {
	if v.CSI != nil {
		return v.CSI.VolumeAttributes
	}
	return v.claimTemplate().Annotations
}

// writtenName returns the Listener's name in writtenOptions, with {ordinal} not filled in.
func (v *volumeFacts) writtenName() string {
	_, name := volume.Target(v.writtenOptions())
	return name
}

func (v *volumeFacts) gatherListener(ctx context.Context, c *kube.Cluster, f *facts) {
	v.findTarget(f)
	if v.listenerName == "" {
		return
	}
	namespace := f.pod.Namespace
	v.listener = kube.Get[v1alpha1.Listener](ctx, c, namespace, v.listenerName)
	v.service = kube.Get[corev1.Service](ctx, c, namespace, v1alpha1.ServiceName(v.listenerName))
	l := v.listener.Object
	if l != nil && (v.byName || v.pv.Err != nil && v.standingOf(f.pod, l) == ownership.Own) {
		v.className = exposure.ClassName(l)
	}
	v.class = kube.Get[v1alpha1.ListenerClass](ctx, c, "", v.className)
	if l != nil {
		v.gatherRoute(ctx, c, l)
	}
}

func (v *volumeFacts) gatherShared(ctx context.Context, c *kube.Cluster) {
	if shared := v.listener.OrEmpty().Status.SharedLoadBalancer; shared != nil {
		v.balancer = kube.Get[corev1.Service](ctx, c, c.Namespace, shared.ServiceName)
		v.slices = kube.List[discoveryv1.EndpointSliceList](ctx, c, client.InNamespace(c.Namespace),
			client.MatchingLabels{discoveryv1.LabelServiceName: shared.ServiceName})
	}
}

func (v *volumeFacts) gatherRoute(ctx context.Context, c *kube.Cluster, l *v1alpha1.Listener) {
	e, _ := v.expose()
	v.way = exposure.WayNamed(exposure.Kind(l.Status.Type))
	if e != nil {
		v.way = e.Way()
	}
	if !v.hasRoute() {
		return
	}
	kind := v.way.RouteAPI.Resource.GroupVersion().WithKind(v.way.RouteAPI.Kind)
	v.route = kube.GetMetadata(ctx, c, kind, l.Namespace, v1alpha1.ServiceName(l.Name))
	if e != nil && v.way.ParentAPI != nil {
		if parent := v.way.ParentAPI.New(); c.Get(ctx, e.Parent(), parent) == nil {
			v.parent = parent
		}
	}
}

func (v *volumeFacts) hasRoute() bool {
	return v.way != nil && v.way.RouteAPI != nil
}

// expose checks the Listener against its class as the controller does, if both are at hand.
func (v *volumeFacts) expose() (*exposure.Exposure, *explain.Problem) {
	if v.listener.Object == nil || v.class.Object == nil {
		return nil, nil
	}
	return exposure.New(v.listener.Object, v.class.Object, exposure.Settings{})
}

// standingOf says who a Listener belongs to, when it has the name that this volume needs for its own Listener.
func (v *volumeFacts) standingOf(pod *corev1.Pod, l *v1alpha1.Listener) ownership.Standing {
	if v.claim.Object == nil {
		return ownership.JudgeListener(l, pod.UID)
	}
	holders := []types.UID{v.claim.Object.UID}
	for _, owner := range l.OwnerReferences {
		// The user may have no right to read the PersistentVolume. Its name contains the claim's UID, so an owner of
		// that name can be taken to be this claim's volume.
		if owner.Kind == explain.KindPV && owner.Name == v.pvName {
			holders = append(holders, owner.UID)
		}
	}
	return ownership.JudgeListener(l, holders...)
}

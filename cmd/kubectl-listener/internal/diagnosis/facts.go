package diagnosis

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// facts is all that a diagnosis reads. Only the pod is sure to be there.
type facts struct {
	Components // Its plugins are only those on the pod's node.

	pod          *corev1.Pod
	namespace    corev1.Namespace
	events       []corev1.Event // the pod's, oldest first
	podListeners kube.Read[v1alpha1.PodListeners]
	classes      kube.Read[v1alpha1.ListenerClassList]
	volumes      []*volumeFacts

	configMapGroups []v1alpha1.ListenerGroup // those whose ConfigMaps the pod uses

	balancers func() []corev1.Service // see exposure.Surroundings

	resolved map[string][]netip.Addr // by host name; see resolveNames

	nodeName string // where the pod is, or where a pin sends it
	node     kube.Read[corev1.Node]
	csiNode  kube.Read[storagev1.CSINode]
}

func gatherFacts(ctx context.Context, c *kube.Cluster, pod *corev1.Pod) (*facts, error) {
	f := &facts{pod: pod, events: kube.EventsOf(ctx, c, pod), nodeName: pod.Spec.NodeName}
	f.podListeners = kube.Get[v1alpha1.PodListeners](ctx, c, c.Namespace, v1alpha1.PodListenersName(f.pod.UID))
	f.classes, f.namespace = kube.List[v1alpha1.ListenerClassList](ctx, c), *kube.NamespaceOf(ctx, c)
	for _, declared := range f.pod.Spec.Volumes {
		v := &volumeFacts{Volume: declared, overrides: volume.OverridesOf(f.pod, declared.Name)}
		v.gatherClaim(ctx, c, f.pod)
		if !v.relevant() {
			continue
		}
		v.gatherHost(ctx, c, f.pod)
		v.gatherListener(ctx, c, f)
		v.groupName = volume.GroupOf(v.overrides.Apply(v.writtenOptions()))
		v.group = kube.Get[v1alpha1.ListenerGroup](ctx, c, c.Namespace, v.groupName)
		v.gatherShared(ctx, c)
		f.volumes = append(f.volumes, v)
		if node := v.pinnedNode.Object; node != nil {
			f.nodeName = cmp.Or(f.nodeName, node.Name)
		}
	}
	f.configMapGroups = groupsBehindConfigMaps(ctx, c, f.pod)
	if len(f.volumes) > 0 {
		if meta.IsNoMatchError(f.podListeners.Err) {
			return nil, kube.ErrNotInstalled
		}
		f.gatherInstallation(ctx, c)
		f.balancers = sync.OnceValue(func() []corev1.Service { return balancersOf(ctx, c) })
	}
	f.Now = c.Now()
	return f, nil
}

// balancersOf returns the LoadBalancer Services of all namespaces that have an address, if the user may list them.
func balancersOf(ctx context.Context, c client.Reader) []corev1.Service {
	services := kube.List[corev1.ServiceList](ctx, c).OrEmpty()
	return slices.DeleteFunc(services.Items, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) == 0 })
}

// entry returns what the pod has been told about a volume.
func (f *facts) entry(volumeName string) (entry v1alpha1.PodListener, ok bool) {
	entry, ok = f.podListeners.OrEmpty().Spec.Listeners[volumeName]
	return entry, ok
}

func (f *facts) gatherInstallation(ctx context.Context, c *kube.Cluster) {
	f.ReadController(ctx, c)
	if f.nodeName == "" {
		return
	}
	f.node = kube.Get[corev1.Node](ctx, c, "", f.nodeName)
	f.csiNode = kube.Get[storagev1.CSINode](ctx, c, "", f.nodeName)
	f.ReadDriver(ctx, c, client.MatchingFields{"spec.nodeName": f.nodeName})
}

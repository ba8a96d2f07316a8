package plugin

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// facts is all that `why` reads. Only the pod is sure to be there.
type facts struct {
	now          time.Time
	pod          *corev1.Pod
	events       []corev1.Event // the pod's, oldest first
	podListeners readResult[v1alpha1.PodListeners]
	classes      readResult[v1alpha1.ListenerClassList]
	volumes      []*volumeFacts
	shared       map[string]*sharedFacts // by volume; only for those behind a shared load balancer

	configMapGroups []v1alpha1.ListenerGroup // those whose ConfigMaps the pod uses

	balancers func() []corev1.Service // see exposure.Surroundings

	resolved map[string][]netip.Addr // by host name; see resolveNames

	deployment  readResult[appsv1.Deployment]
	lease       readResult[coordinationv1.Lease]
	controllers readResult[corev1.PodList]

	nodeName  string // where the pod is, or where a pin sends it
	node      readResult[corev1.Node]
	csiDriver readResult[storagev1.CSIDriver]
	csiNode   readResult[storagev1.CSINode]
	daemonSet readResult[appsv1.DaemonSet]
	plugins   readResult[corev1.PodList] // on that node
}

func gatherFacts(ctx context.Context, c *cluster, name string) (*facts, error) {
	pod := get[corev1.Pod](ctx, c, c.namespace, name)
	if pod.missing() {
		return nil, fmt.Errorf("pod %q does not exist in namespace %q; check the name and -n, or the Events of the workload that should make it", name, c.namespace)
	} else if pod.err != nil {
		return nil, fmt.Errorf("read pod %q: %w", name, pod.err)
	}
	f := &facts{pod: pod.object, events: eventsOf(ctx, c, pod.object), nodeName: pod.object.Spec.NodeName, shared: map[string]*sharedFacts{}}
	f.podListeners = get[v1alpha1.PodListeners](ctx, c, c.namespace, v1alpha1.PodListenersName(f.pod.UID))
	f.classes = list[v1alpha1.ListenerClassList](ctx, c)
	for _, declared := range f.pod.Spec.Volumes {
		v := &volumeFacts{Volume: declared, overrides: volume.OverridesOf(f.pod, declared.Name)}
		v.gatherClaim(ctx, c, f.pod)
		if !v.relevant() {
			continue
		}
		v.gatherHost(ctx, c, f.pod)
		v.gatherListener(ctx, c, f)
		v.groupName = volume.GroupOf(v.overrides.Apply(v.writtenOptions()))
		v.group = get[v1alpha1.ListenerGroup](ctx, c, c.namespace, v.groupName)
		f.shared[v.Name] = gatherShared(ctx, c, v.listener.object)
		f.volumes = append(f.volumes, v)
		if node := v.pinnedNode.object; node != nil {
			f.nodeName = cmp.Or(f.nodeName, node.Name)
		}
	}
	f.configMapGroups = groupsBehindConfigMaps(ctx, c, f.pod)
	if len(f.volumes) > 0 {
		if meta.IsNoMatchError(f.podListeners.err) {
			return nil, errNotInstalled
		}
		f.gatherInstallation(ctx, c)
		f.balancers = sync.OnceValue(func() []corev1.Service { return balancersOf(ctx, c) })
	}
	f.now = c.clock.now()
	return f, nil
}

// balancersOf returns the LoadBalancer Services of all namespaces that have an address, if the user may list them.
func balancersOf(ctx context.Context, c client.Reader) []corev1.Service {
	services := list[corev1.ServiceList](ctx, c).object
	if services == nil {
		return nil
	}
	return slices.DeleteFunc(services.Items, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) == 0 })
}

// eventsOf returns an object's Events, oldest first. Events only add detail, so it returns none if the read fails.
func eventsOf(ctx context.Context, c client.Reader, object client.Object) []corev1.Event {
	events := list[corev1.EventList](ctx, c, client.InNamespace(object.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(object.GetUID())}).object
	if events == nil {
		return nil
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events.Items
}

// lastEvent returns the newest Event with a reason, or nil.
func lastEvent(events []corev1.Event, reason string) *corev1.Event {
	for _, event := range slices.Backward(events) {
		if event.Reason == reason {
			return &event
		}
	}
	return nil
}

// entry returns what the pod has been told about a volume.
func (f *facts) entry(volumeName string) (entry v1alpha1.PodListener, ok bool) {
	if f.podListeners.object != nil {
		entry, ok = f.podListeners.object.Spec.Listeners[volumeName]
	}
	return entry, ok
}

// memberCount returns how many members of a group the pod has been told of in a volume.
func (f *facts) memberCount(volumeName string) int {
	if f.podListeners.object == nil {
		return 0
	}
	return len(f.podListeners.object.Spec.Extras[volumeName].Members)
}

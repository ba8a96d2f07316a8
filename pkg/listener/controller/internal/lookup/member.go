package lookup

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// memberPatience is how long a Listener stays a member while no pod mounts it. It covers any restart of the pod, and
// ends the membership of a claim that a StatefulSet has left behind in scaling down.
const memberPatience = 5 * time.Minute

// MemberOf returns a Listener as a member, or nil if it has no address to list. last is how it is listed now, or nil.
func (r *Lookup) MemberOf(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, last *v1alpha1.GroupMember) (*v1alpha1.GroupMember, error) {
	service, err := r.ServiceOf(ctx, l)
	if service == nil || l.DeletionTimestamp != nil || IsLongUnmounted(result, l) {
		return nil, err
	}
	addresses := l.Status.IngressAddresses
	if class := r.store.ClassOf(l); class != nil && exposure.WayOf(class).OnNodes {
		var listed []v1alpha1.IngressAddress
		if last != nil {
			listed = append(listed, last.IngressAddress)
		}
		addresses, err = r.addressesOnNodes(ctx, result, l, service, listed)
	}
	if len(addresses) == 0 {
		return nil, err
	}
	return &v1alpha1.GroupMember{Name: l.Name, UID: l.UID, IngressAddress: addresses[0]}, nil
}

// IsLongUnmounted reports whether no pod has mounted a Listener for memberPatience.
func IsLongUnmounted(result *loop.Result, l *v1alpha1.Listener) bool {
	since, unmounted := exposure.UnmountedSince(l)
	if !unmounted {
		return false
	}
	left := time.Until(since.Add(memberPatience))
	result.ComeBackIn(left)
	return left <= 0
}

// addressesOnNodes returns the addresses of a member whose clients connect to its pod's node. While the pod is away, the
// member keeps the listed one for as long as nobody else can get that, so that a restart changes nothing.
func (r *Lookup) addressesOnNodes(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, service *corev1.Service, listed []v1alpha1.IngressAddress) ([]v1alpha1.IngressAddress, error) {
	pods := slices.DeleteFunc(r.store.PodsNaming(l), func(p *corev1.Pod) bool {
		return p.Spec.NodeName == "" || podstate.Finished(p) || !exposure.Selects(l, p)
	})
	if pod := podThatDecides(l, pods); pod != nil {
		entry, _, err := r.EntryOf(ctx, result, pod, l, v1alpha1.PodListener{IngressAddresses: listed})
		if err != nil {
			return nil, err
		}
		if entry != nil {
			return entry.IngressAddresses, nil
		}
	}
	candidates := listed
	if len(l.Status.IngressAddresses) > 0 {
		if candidates = l.Status.IngressAddresses; len(pods) > 0 {
			return candidates, nil
		}
	}
	if len(candidates) == 0 || !r.holdsWithoutPod(l, service, candidates[0]) {
		return nil, nil
	}
	return candidates, nil
}

// podThatDecides returns the pod whose node gives a member its address, or nil if the Listener's status does.
//
// The status of a Listener on nodes may name a node only once a pod runs there. Members that wait for each other would never
// run, so their addresses must come from where the scheduler has put them.
func podThatDecides(l *v1alpha1.Listener, scheduled []*corev1.Pod) *corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(scheduled), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
	if len(pods) == 0 || len(pods) > 1 && len(l.Status.IngressAddresses) > 0 {
		return nil
	}
	return slices.MinFunc(pods, store.CompareNames)
}

// holdsWithoutPod reports whether an address on a node is a Listener's own even while it has no pod. That is so for the
// node ports of its Service, on a node that still exists. A host port is free for any pod to take.
func (r *Lookup) holdsWithoutPod(l *v1alpha1.Listener, service *corev1.Service, address v1alpha1.IngressAddress) bool {
	if problem := exposure.Readiness(l); problem != nil && problem.Reason == exposure.ReasonNotReconciled {
		return true // Its next status will tell.
	}
	e, problem := r.Expose(l)
	return problem == nil && slices.ContainsFunc(r.store.Nodes.All(), func(node *corev1.Node) bool {
		entry, _ := e.Entry(service, exposure.Placement{Node: node})
		return entry != nil && equality.Semantic.DeepEqual(entry.IngressAddresses[0], address)
	})
}

package controller

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the members of a group, and the address of each.

// memberPatience is how long a Listener stays a member while no pod mounts it. It covers any restart of the pod, and
// ends the membership of a claim that a StatefulSet has left behind in scaling down.
const memberPatience = 5 * time.Minute

func (r *groupReconciler) takeCensus(ctx context.Context, g *v1alpha1.ListenerGroup) (group.Census, error) {
	selector, _ := group.SelectorOf(g)
	census := group.Census{Listeners: r.store.listeners.by(toolscache.NamespaceIndex, g.Namespace)}
	var selected []*v1alpha1.Listener
	for _, l := range census.Listeners {
		isSelected, last := selector.Selects(l), group.Listed(g, l)
		if !isSelected && last == nil {
			continue
		}
		member, err := r.memberOf(ctx, l, last)
		if err != nil {
			return census, err
		}
		if member != nil && last != nil {
			census.Remaining = append(census.Remaining, *member)
		}
		switch {
		case !isSelected:
		case member != nil:
			census.Members, selected = append(census.Members, *member), append(selected, l)
		case isAbandoned(ctx, l):
			census.Abandoned = append(census.Abandoned, l.Name)
		default:
			census.Pending, selected = append(census.Pending, l), append(selected, l)
		}
	}
	if len(census.Remaining) == 0 {
		census.Sets = r.store.setsWaitingFor(g, r.store.podsOfListeners(selected...))
	}
	return census, nil
}

// isAbandoned reports whether no pod has mounted a Listener for memberPatience. The time comes from its Mounted condition,
// so a new leader does not start to count again.
func isAbandoned(ctx context.Context, l *v1alpha1.Listener) bool {
	mounted := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted)
	if mounted == nil || mounted.Status != metav1.ConditionFalse {
		return false
	}
	left := time.Until(mounted.LastTransitionTime.Add(memberPatience))
	lookAgain(ctx, left)
	return left <= 0
}

// memberOf returns a Listener as a member, or nil if it has no address to list. last is how it is listed now, or nil.
func (r *reconciler) memberOf(ctx context.Context, l *v1alpha1.Listener, last *v1alpha1.GroupMember) (*v1alpha1.GroupMember, error) {
	service, err := r.serviceOf(ctx, l)
	if service == nil || l.DeletionTimestamp != nil || isAbandoned(ctx, l) {
		return nil, err
	}
	addresses := l.Status.IngressAddresses
	if class := r.store.classes.get("", exposure.ClassName(l)); class != nil && exposure.WayOf(class).OnNodes {
		var listed []v1alpha1.IngressAddress
		if last != nil {
			listed = append(listed, last.IngressAddress)
		}
		addresses, err = r.addressesOnNodes(ctx, l, service, listed)
	}
	if len(addresses) == 0 {
		return nil, err
	}
	return &v1alpha1.GroupMember{Name: l.Name, UID: l.UID, IngressAddress: addresses[0]}, nil
}

// addressesOnNodes returns the addresses of a member whose clients connect to its pod's node. While the pod is away, the
// member keeps the listed one for as long as nobody else can get that, so that a restart changes nothing.
func (r *reconciler) addressesOnNodes(ctx context.Context, l *v1alpha1.Listener, service *corev1.Service, listed []v1alpha1.IngressAddress) ([]v1alpha1.IngressAddress, error) {
	pods := slices.DeleteFunc(r.store.pods.by(byListener, listenerKey(l.Namespace, l.Name)), func(p *corev1.Pod) bool {
		return p.Spec.NodeName == "" || podstate.Finished(p) || !exposure.Selects(l, p)
	})
	if pod := podThatDecides(l, pods); pod != nil {
		entry, _, err := r.entryOf(ctx, pod, l, v1alpha1.PodListener{IngressAddresses: listed})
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
// The status of a Listener on nodes names a node only once a pod runs there. Members that wait for each other would never
// run, so their addresses must come from where the scheduler has put them.
func podThatDecides(l *v1alpha1.Listener, scheduled []*corev1.Pod) *corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(scheduled), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
	if len(pods) == 0 || len(pods) > 1 && len(l.Status.IngressAddresses) > 0 {
		return nil
	}
	return slices.MinFunc(pods, byName)
}

// holdsWithoutPod reports whether an address on a node is a Listener's own even while it has no pod. That is so for the
// node ports of its Service, on a node that still exists. A host port is free for any pod to take.
func (r *reconciler) holdsWithoutPod(l *v1alpha1.Listener, service *corev1.Service, address v1alpha1.IngressAddress) bool {
	if problem := exposure.Readiness(l); problem != nil && problem.Reason == exposure.ReasonNotReconciled {
		return true // Its next status will tell.
	}
	e, problem := r.expose(l)
	return problem == nil && slices.ContainsFunc(r.store.nodes.all(), func(node *corev1.Node) bool {
		entry, _ := e.Entry(service, exposure.Placement{Node: node})
		return entry != nil && equality.Semantic.DeepEqual(entry.IngressAddresses[0], address)
	})
}

// setsWaitingFor returns the StatefulSets of those pods that read a group and have not started.
func (s *store) setsWaitingFor(g *v1alpha1.ListenerGroup, pods []*corev1.Pod) []group.StatefulSet {
	var sets []group.StatefulSet
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner.Kind != explain.KindStatefulSet || podstate.Started(pod) || !s.reads(pod, g) {
			continue
		}
		set := s.statefulSets.get(pod.Namespace, owner.Name)
		if set != nil && !slices.ContainsFunc(sets, func(known group.StatefulSet) bool { return known.Name == set.Name }) {
			sets = append(sets, group.StatefulSet{
				Name: set.Name, Ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
				Replicas: int(ptr.Deref(set.Spec.Replicas, 1)), Pods: len(s.pods.by(byWorkload, workloadKey(pod))),
			})
		}
	}
	return sets
}

// reads reports whether one of a pod's volumes has the members of a group.
func (s *store) reads(pod *corev1.Pod, g *v1alpha1.ListenerGroup) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		var attributes map[string]string
		if claim := s.claims.get(pod.Namespace, volume.ClaimName(pod, v)); claim != nil {
			attributes = claim.Annotations
		} else if volume.IsInline(v) {
			attributes = v.CSI.VolumeAttributes
		}
		return volume.GroupOf(volume.OverridesOf(pod, v.Name).Apply(attributes)) == g.Name
	})
}

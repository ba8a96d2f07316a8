package group

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/certificate"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	decide "github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the members of a group, the address of each, and their roots.

func (r *reconciler) takeCensus(ctx context.Context, result *loop.Result, g *v1alpha1.ListenerGroup) (decide.Census, error) {
	selector, _ := decide.SelectorOf(g)
	census := decide.Census{Listeners: r.store.Listeners.In(g.Namespace)}
	var selected []*v1alpha1.Listener
	for _, l := range census.Listeners {
		isSelected, last := selector.Selects(l), decide.Listed(g, l)
		if !isSelected && last == nil {
			continue
		}
		member, err := r.lookup.MemberOf(ctx, result, l, last)
		if err != nil {
			return census, err
		}
		// A client needs the list and the roots together, so a newcomer waits for its certificate.
		if member != nil && last == nil {
			if trust := r.lookup.TrustOf(l); trust.Coming && !trust.Known {
				member = nil
			}
		}
		if member != nil && last != nil {
			census.Remaining = append(census.Remaining, *member)
		}
		switch {
		case !isSelected:
		case member != nil:
			census.Members, selected = append(census.Members, *member), append(selected, l)
		case lookup.IsLongUnmounted(result, l):
			census.Abandoned = append(census.Abandoned, l.Name)
		default:
			census.Pending, selected = append(census.Pending, l), append(selected, l)
		}
	}
	if len(census.Remaining) == 0 {
		census.Sets = r.setsWaitingFor(g, r.store.PodsOfListeners(selected...))
	}
	return census, nil
}

// listenersOf returns the members' Listeners by name, if a group needs them for its shaped lists.
func (r *reconciler) listenersOf(g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember) (listeners map[string]*v1alpha1.Listener, complete bool) {
	if !decide.FillsLists(g) {
		return nil, true
	}
	source, _ := decide.SourceOf(g)
	listeners = map[string]*v1alpha1.Listener{}
	for _, member := range members {
		l := r.store.Listeners.Get(cmp.Or(source.Namespace, g.Namespace), member.Name)
		if l == nil {
			return nil, false
		}
		listeners[member.Name] = l
	}
	return listeners, true
}

// rootsOf returns the roots of the members' certificates. While a member is between two pods, none is dropped.
func (r *reconciler) rootsOf(g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember) string {
	if name, isMirror := decide.SourceOf(g); isMirror {
		if source := r.store.Groups.Get(name.Namespace, name.Name); source != nil && len(members) > 0 {
			return source.Status.Roots
		}
		return ""
	}
	var roots []string
	for _, member := range members {
		var trust lookup.Trust
		if l := r.store.Listeners.Get(g.Namespace, member.Name); l != nil {
			trust = r.lookup.TrustOf(l)
		}
		if roots = append(roots, trust.Roots...); !trust.Known {
			roots = append(roots, g.Status.Roots)
		}
	}
	return certificate.JoinRoots(roots...)
}

// setsWaitingFor returns the StatefulSets of those pods that read a group and have not started.
func (r *reconciler) setsWaitingFor(g *v1alpha1.ListenerGroup, pods []*corev1.Pod) []decide.StatefulSet {
	var sets []decide.StatefulSet
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner.Kind != explain.KindStatefulSet || podstate.Started(pod) || !r.reads(pod, g) {
			continue
		}
		set := r.store.StatefulSets.Get(pod.Namespace, owner.Name)
		if set != nil && !slices.ContainsFunc(sets, func(known decide.StatefulSet) bool { return known.Name == set.Name }) {
			sets = append(sets, decide.StatefulSet{
				Name: set.Name, Ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
				Replicas: int(ptr.Deref(set.Spec.Replicas, 1)), Pods: len(r.store.Pods.By(store.ByWorkload, podstate.Workload(pod))),
			})
		}
	}
	return sets
}

// reads reports whether one of a pod's volumes has the members of a group.
func (r *reconciler) reads(pod *corev1.Pod, g *v1alpha1.ListenerGroup) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return volume.GroupOf(r.store.AttributesOf(pod, v)) == g.Name
	})
}

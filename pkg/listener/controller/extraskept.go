package controller

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A running pod that cannot be given a current list keeps its last one: its group may be deleted, or its options may have a
// typo. This file takes each endpoint off such a list once its member has given it up, because a stranger may get it next.

// keptMembers returns those members of a volume's last list whose Listeners still have the listed address.
func (r *podReconciler) keptMembers(ctx context.Context, namespace string, last v1alpha1.VolumeExtras) ([]v1alpha1.GroupMember, error) {
	if g := r.store.groups.get(namespace, last.GroupName); g != nil {
		if source, isMirror := group.SourceOf(g); isMirror {
			namespace = source.Namespace
		}
	}
	var kept []v1alpha1.GroupMember
	for _, listed := range last.Members {
		l := r.store.listeners.get(namespace, listed.Name)
		if l == nil {
			continue
		}
		current, err := r.memberOf(ctx, l, &listed)
		if err != nil {
			return nil, err
		}
		if current != nil && equality.Semantic.DeepEqual(current.IngressAddress, listed.IngressAddress) {
			kept = append(kept, listed)
		}
	}
	return kept, nil
}

// keepExtras leaves a volume the extras that it has. A change of its own address still reaches it.
func (r *podReconciler) keepExtras(ctx context.Context, namespace string, m *mount) error {
	members, err := r.keptMembers(ctx, namespace, m.previousExtras)
	m.previousExtras, m.content = volume.KeptExtras(m.previousExtras, members), nil
	if m.volume != nil && m.wasGiven() {
		m.content = &content{cmp.Or(m.entry, &m.previous), &m.previousExtras}
	}
	return err
}

// keptListTrigger wakes the pods that may have kept a list with a Listener that has changed. No group does that for them.
func keptListTrigger(s *store) trigger {
	const index = "kept-list" // Its only key has the same name, because hardly any PodListeners is in it.
	lists := func(object *v1alpha1.PodListeners, chosen func(v1alpha1.GroupMember) bool) bool {
		for _, extras := range object.Spec.Extras {
			if slices.ContainsFunc(extras.Members, chosen) {
				return true
			}
		}
		return false
	}
	t := on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName {
		var pods []types.NamespacedName
		for _, object := range s.podListeners.by(index, index) {
			if len(object.OwnerReferences) > 0 && lists(object, func(m v1alpha1.GroupMember) bool { return m.Name == l.Name }) {
				pods = append(pods, types.NamespacedName{Namespace: object.Namespace, Name: object.OwnerReferences[0].Name})
			}
		}
		return pods
	})
	watch := t.watch
	t.watch = func(leader *leader, q *queue) error {
		err := s.podListeners.informer.AddIndexers(toolscache.Indexers{index: func(item any) ([]string, error) {
			object := item.(*v1alpha1.PodListeners)
			if reasonOf(object.Status.Conditions) == v1alpha1.ReasonReady || !lists(object, func(v1alpha1.GroupMember) bool { return true }) {
				return nil, nil
			}
			return []string{index}, nil
		}})
		if err != nil {
			return err
		}
		return watch(leader, q)
	}
	return t
}

package pod

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A running pod that cannot be given a current list keeps its last one: its group may be deleted, or its options may have a
// typo. This file takes each endpoint off such a list once its member has given it up, because a stranger may get it next.

// keptMembers returns those members of a volume's last list whose Listeners still have the listed address.
func (r *reconciler) keptMembers(ctx context.Context, result *loop.Result, namespace string, last v1alpha1.VolumeExtras) ([]v1alpha1.GroupMember, error) {
	if g := r.store.Groups.Get(namespace, last.GroupName); g != nil {
		if source, isMirror := group.SourceOf(g); isMirror {
			namespace = source.Namespace
		}
	}
	var kept []v1alpha1.GroupMember
	for _, listed := range last.Members {
		l := r.store.Listeners.Get(namespace, listed.Name)
		if l == nil {
			continue
		}
		current, err := r.lookup.MemberOf(ctx, result, l, &listed)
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
func (r *reconciler) keepExtras(ctx context.Context, result *loop.Result, namespace string, m *mount) error {
	members, err := r.keptMembers(ctx, result, namespace, m.previousExtras)
	m.previousExtras, m.content = volume.KeptExtras(m.previousExtras, members), nil
	if m.volume != nil && m.wasGiven() {
		m.content = &content{cmp.Or(m.entry, &m.previous), &m.previousExtras}
	}
	return err
}

// podsThatKeptListWith returns the pods that may have kept a list with a Listener on it. No group wakes them when that changes.
func (r *reconciler) podsThatKeptListWith(l *v1alpha1.Listener) []loop.Key {
	var pods []loop.Key
	for _, object := range r.store.KeptLists() {
		for _, extras := range object.Spec.Extras {
			if slices.ContainsFunc(extras.Members, func(m v1alpha1.GroupMember) bool { return m.Name == l.Name }) {
				pods = append(pods, podOf(object)...)
			}
		}
	}
	return pods
}

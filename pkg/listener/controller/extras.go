package controller

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listPatience is how long a pod waits for its own address to appear in its group's list before that is a problem. A
// running pod then gets its new address without the list.
const listPatience = 5 * time.Second

// findExtras adds to a mount what its volume holds besides the pod's own addresses, and decides whether the volume is
// complete. The volume of a new pod is complete only with all that it asks for. That of a running pod keeps its last list
// or the last text of a file, so that a change of its own address still reaches it. mounts are all those of the pod.
func (r *podReconciler) findExtras(ctx context.Context, pod *corev1.Pod, m *mount, mounts []*mount) error {
	reading, listIsComing, err := r.readGroup(ctx, pod, m, mounts)
	if err != nil {
		return err
	}
	m.warnings.add(reading.Warning)
	m.problem = cmp.Or(m.problem, reading.Problem)

	entry, members := m.entry, reading.Members
	if entry == nil && !m.volume.OnlyReads() {
		if len(m.previous.IngressAddresses) == 0 {
			return nil
		}
		entry = &m.previous // The pod's own addresses stand still, and its list need not.
	}
	if len(members) == 0 && m.volume.Group != "" {
		members = m.previousExtras.Members
	}
	if listIsComing || len(members) == 0 && m.volume.Group != "" && (entry == nil || !m.wasGiven()) {
		return nil
	}
	extras, fileProblem := m.volume.Extras(entry, members, m.previousExtras)
	m.problem = cmp.Or(m.problem, fileProblem)
	if fileProblem == nil || m.wasGiven() {
		m.content = &content{entry, extras}
	}
	return nil
}

// readGroup returns what a volume gets from its group, if it has one. listIsComing means that the group is about to
// publish the pod's own new address, and that the volume should wait for that.
func (r *podReconciler) readGroup(ctx context.Context, pod *corev1.Pod, m *mount, mounts []*mount) (reading group.Reading, listIsComing bool, err error) {
	if m.volume.Group == "" {
		return reading, false, nil
	}
	g := r.store.groups.get(pod.Namespace, m.volume.Group)
	reading = group.Read(g, pod.Namespace, m.volume.Group)
	awaited, err := r.awaitedMember(ctx, pod, mounts, g, m.wasGiven())
	listIsComing = awaited != ""
	if timer := "list of " + m.name; !listIsComing {
		r.timers.reset(pod.UID, timer)
	} else if r.timers.lasted(ctx, pod.UID, timer, listPatience) {
		reading.Problem = cmp.Or(reading.Problem, group.OwnAddressMissing(g, awaited))
		listIsComing = !m.wasGiven()
	}
	return reading, listIsComing, err
}

// awaitedMember names a Listener of the pod whose address the group is about to publish, if there is one. It need not be
// that of the volume which reads the group.
func (r *podReconciler) awaitedMember(ctx context.Context, pod *corev1.Pod, mounts []*mount, g *v1alpha1.ListenerGroup, running bool) (string, error) {
	if g == nil {
		return "", nil
	}
	selector, _ := group.SelectorOf(g)
	for _, m := range mounts {
		if m.entry == nil || !selector.Selects(m.listener) {
			continue
		}
		// This waits until the cache shows the label that we may just have given the pod. memberOf finds the pod by that label.
		if _, err := fetch[corev1.Pod](ctx, r, pod.Namespace, pod.Name); err != nil {
			return "", err
		}
		own, err := r.memberOf(ctx, m.listener, group.Listed(g, m.listener))
		if err != nil || own != nil && group.AwaitsOwnAddress(g, *own, running) {
			return m.listener.Name, err
		}
	}
	return "", nil
}

// readersOf returns the pods that may have a volume with the members of a group.
func (s *store) readersOf(g *v1alpha1.ListenerGroup) []*corev1.Pod {
	key := g.Namespace + "/" + g.Name
	return append(s.pods.by(byGroup, key), s.podsOfClaims(s.claims.by(byGroup, key)...)...)
}

package pod

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listPatience is how long a pod waits for its own address to appear in its group's list before that is a problem. A
// running pod then gets its new address without the list.
const listPatience = 5 * time.Second

// findExtras gives each of a pod's mounts its content, as far as the limits on extras allow. Extras that do not grow are
// always allowed.
func (r *reconciler) findExtras(ctx context.Context, result *loop.Result, pod *corev1.Pod, mounts []*mount) error {
	had, load := 0, volume.Load{Running: podstate.Started(pod) || slices.ContainsFunc(mounts, (*mount).wasGiven)}
	for _, m := range mounts {
		had += volume.Weight(&m.previousExtras)
	}
	for _, m := range mounts {
		var err error
		switch {
		case m.volume == nil:
			err = r.keepExtras(ctx, result, pod.Namespace, m)
		case m.volume.HasExtras() && load.Pod > had && load.Check(pod.Name) != nil:
			// The pod is past its limit already. To fill a thousand more volumes would take the memory that the limit guards.
		default:
			err = r.findContent(ctx, result, pod, m, mounts)
		}
		if err != nil {
			return err
		}
		load.Pod += m.weight()
	}
	if load.Pod <= had {
		return nil
	}
	problem := load.Check(pod.Name)
	if problem == nil && pod.Spec.NodeName != "" { // Without a node, a pod needs no extras yet, and takes no room.
		var err error
		if problem, err = r.room.ask(ctx, result, pod, load); problem == nil {
			return err
		}
	}
	for _, m := range mounts {
		if m.volume == nil || !m.volume.HasExtras() || m.content != nil && m.weight() <= volume.Weight(&m.previousExtras) {
			continue
		}
		m.problem = cmp.Or(m.problem, problem)
		if err := r.keepExtras(ctx, result, pod.Namespace, m); err != nil {
			return err
		}
	}
	return nil
}

// weight returns that of the extras which a mount's volume is to hold.
func (m *mount) weight() int {
	if m.content == nil {
		return volume.Weight(&m.previousExtras)
	}
	return volume.Weight(m.content.extras)
}

// findContent adds to a mount what its volume holds besides the pod's own addresses, and decides whether the volume is
// complete. The volume of a new pod is complete only with all that it asks for. That of a running pod keeps what is still
// true of its last list or of a file, so that a change of its own address still reaches it. mounts are all those of the pod.
func (r *reconciler) findContent(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount, mounts []*mount) error {
	reading, listIsComing, err := r.readGroup(ctx, result, pod, m, mounts)
	if err != nil {
		return err
	}
	m.warnings.Add(reading.Warning)
	m.problem = cmp.Or(m.problem, reading.Problem)
	if listIsComing {
		return nil
	}

	entry, members, lists, roots, asked := m.entry, reading.Members, reading.Lists, reading.Roots, *m.volume
	if entry == nil && !asked.OnlyReads() {
		if len(m.previous.IngressAddresses) == 0 {
			return r.keepExtras(ctx, result, pod.Namespace, m)
		}
		entry = &m.previous // The pod's own addresses stand still, and its list need not.
	}
	if len(members) == 0 && asked.Group != "" {
		if !m.wasGiven() || entry == nil && m.previousExtras.GroupName == "" {
			return nil
		}
		if members, err = r.keptMembers(ctx, result, pod.Namespace, m.previousExtras); err != nil {
			return err
		}
		asked.Group = cmp.Or(m.previousExtras.GroupName, asked.Group) // The list is still that group's.
		lists, roots = volume.KeptLists(m.previousExtras, members), m.previousExtras.MemberRoots
	}
	extras, fileProblem := asked.Extras(entry, members, lists, m.previousExtras)
	if extras != nil {
		extras.MemberRoots = roots
	}
	m.problem = cmp.Or(m.problem, fileProblem)
	if fileProblem == nil || m.wasGiven() {
		m.content = &content{entry, extras}
	}
	return nil
}

// readGroup returns what a volume gets from its group, if it has one. listIsComing means that the group is about to
// publish the pod's own new address, or owes a new pod a shaped list, and that the volume should wait for that.
func (r *reconciler) readGroup(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount, mounts []*mount) (reading group.Reading, listIsComing bool, err error) {
	if m.volume.Group == "" {
		return reading, false, nil
	}
	g := r.store.Groups.Get(pod.Namespace, m.volume.Group)
	reading = group.Read(g, pod.Namespace, m.volume.Group)
	if len(reading.Members) > 0 && !m.wasGiven() {
		if problem := group.AwaitedList(g, m.volume.MayUseList); problem != nil {
			return group.Reading{Problem: problem}, true, nil
		}
	}
	awaited, err := r.awaitedMember(ctx, result, pod, mounts, g, m.wasGiven())
	listIsComing = awaited != ""
	if timer := "list of " + m.name; !listIsComing {
		r.timers.Reset(pod.UID, timer)
	} else if r.timers.Lasted(result, pod.UID, timer, listPatience) {
		reading.Problem = cmp.Or(reading.Problem, group.OwnAddressMissing(g, awaited))
		listIsComing = !m.wasGiven()
	}
	return reading, listIsComing, err
}

// awaitedMember names a Listener of the pod whose address the group is about to publish, if there is one. It need not be
// that of the volume which reads the group.
func (r *reconciler) awaitedMember(ctx context.Context, result *loop.Result, pod *corev1.Pod, mounts []*mount, g *v1alpha1.ListenerGroup, running bool) (string, error) {
	if g == nil {
		return "", nil
	}
	selector, _ := group.SelectorOf(g)
	for _, m := range mounts {
		if m.entry == nil || !selector.Selects(m.listener) {
			continue
		}
		if !running && m.certificate != nil && group.AwaitsOwnRoots(g, m.listener, m.certificate.Issued.Roots) {
			return m.listener.Name, nil
		}
		// This waits until the cache shows the label that we may just have given the pod. MemberOf finds the pod by that label.
		if _, err := r.store.Pods.Fetch(ctx, pod.Namespace, pod.Name); err != nil {
			return "", err
		}
		own, err := r.lookup.MemberOf(ctx, result, m.listener, group.Listed(g, m.listener))
		if err != nil || own != nil && group.AwaitsOwnAddress(g, *own, running) {
			return m.listener.Name, err
		}
	}
	return "", nil
}

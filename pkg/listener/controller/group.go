package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// shortPatience is how long a group with too few members keeps a newcomer off its list. If several pods are replaced at
// once, that lets them start with each other's new addresses. If the others stay away, the newcomer starts after this time.
const shortPatience = 30 * time.Second

// groupReconciler gives each ListenerGroup its list of members, in its status and in its ConfigMap.
type groupReconciler struct {
	reconciler

	batches batches
}

func addGroupReconciler(mgr manager.Manager, shared reconciler) error {
	r, s := &groupReconciler{shared, batches{cache.NewExpiring()}}, shared.store
	_, err := r.addLoop(mgr, loop{"group", r.reconcile, r.groupAndReaders},
		on(s, s.groups, func(g *v1alpha1.ListenerGroup) []types.NamespacedName {
			return keysOf(append(s.groups.by(bySource, client.ObjectKeyFromObject(g).String()), g)...)
		}),
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName { return s.groupsConcernedBy(l) }),
		// A member on a node has an address as soon as its pod is scheduled, which its Listener's status does not show.
		on(s, s.pods, func(p *corev1.Pod) []types.NamespacedName { return s.groupsOfPods(p) }),
		on(s, s.nodes, func(n *corev1.Node) []types.NamespacedName {
			keys := s.groupsOfPods(s.joinedPodsOn(n.Name)...)
			if s.nodes.get("", n.Name) != n { // It has changed or gone.
				keys = append(keys, keysOf(slices.DeleteFunc(s.groups.all(), func(g *v1alpha1.ListenerGroup) bool { return !s.listsNodeWithoutPod(g) })...)...)
			}
			return keys
		}),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			return s.groupsConcernedBy(s.listenersByKeys(listenerKey(o.Namespace, o.Name))...)
		}),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName {
			return s.groupsConcernedBy(s.listeners.by(byClass, c.Name)...)
		}),
		on(s, s.statefulSets, func(set *appsv1.StatefulSet) []types.NamespacedName {
			return keysOf(s.groups.by(toolscache.NamespaceIndex, set.Namespace)...)
		}),
		on(s, s.configMaps, s.groupsOfConfigMap),
		onlyWhen(s.drivers, replaced, func(d *storagev1.CSIDriver) []types.NamespacedName {
			if d.Name != v1alpha1.DriverName {
				return nil
			}
			return keysOf(s.groups.all()...)
		}),
	)
	return err
}

func (r *groupReconciler) groupAndReaders(key types.NamespacedName) []client.Object {
	g := r.store.groups.get(key.Namespace, key.Name)
	if g == nil {
		return nil
	}
	return append(objects(r.store.readersOf(g)...), g)
}

// groupsConcernedBy returns the groups whose status may depend on Listeners. A group that selects nothing tells why,
// which depends on all Listeners of its namespace.
func (s *store) groupsConcernedBy(listeners ...*v1alpha1.Listener) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, l := range listeners {
		for _, g := range s.groups.by(toolscache.NamespaceIndex, l.Namespace) {
			selector, _ := group.SelectorOf(g)
			if selector.Selects(l) || group.Listed(g, l) != nil || reasonOf(g.Status.Conditions) == v1alpha1.ReasonNoMatchingListeners {
				keys = append(keys, client.ObjectKeyFromObject(g))
			}
		}
	}
	return keys
}

// listsNodeWithoutPod reports whether a group has a member on node ports whose pod is away. Nothing tells which node has that
// member's address.
func (s *store) listsNodeWithoutPod(g *v1alpha1.ListenerGroup) bool {
	return g.Spec.From == nil && slices.ContainsFunc(g.Status.Members, func(m v1alpha1.GroupMember) bool {
		l := s.listeners.get(g.Namespace, m.Name)
		return l != nil && len(l.Status.NodePorts) > 0 && len(l.Status.IngressAddresses) == 0
	})
}

func (s *store) groupsOfPods(pods ...*corev1.Pod) []types.NamespacedName {
	var keys []string
	for _, pod := range pods {
		keys = append(keys, podListenerKeys(pod)...)
	}
	return s.groupsConcernedBy(s.listenersByKeys(keys...)...)
}

func (r *groupReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	g, err := fetch[v1alpha1.ListenerGroup](ctx, r, key.Namespace, key.Name)
	if err != nil {
		return err
	}
	if g == nil {
		return r.withdrawConfigMaps(ctx, key)
	}
	members, problem, err := r.list(ctx, g)
	if err != nil || !r.batches.isDue(ctx, g, members, problem) {
		return err
	}
	// The ConfigMap comes first, so that it is current once the group says that it is ready. Trouble with it must not keep
	// the list from the volumes.
	configMapProblem, configMapErr := r.syncConfigMaps(ctx, g, members, group.IsCutOff(g, problem))
	if configMapErr != nil && equality.Semantic.DeepEqual(members, g.Status.Members) {
		return configMapErr
	}
	if configMapErr != nil {
		configMapProblem = explain.Waiting(v1alpha1.ReasonWriteRefused, explain.ConfigMap(group.ConfigMapName(g)), "the ConfigMap has not been written yet").
			WithFix("if this lasts, read the controller's log")
	}
	problem = cmp.Or(problem, configMapProblem)
	r.events.report(ctx, g, problem)
	return cmp.Or(r.writeStatus(ctx, g, group.Status(g, members, problem, metav1.Now())), configMapErr)
}

// list returns the members that a group should publish, and why it is not ready, if it is not.
func (r *groupReconciler) list(ctx context.Context, g *v1alpha1.ListenerGroup) ([]v1alpha1.GroupMember, *explain.Problem, error) {
	if source, isMirror := group.SourceOf(g); isMirror {
		members, problem := group.Mirror(g, r.store.groups.get(source.Namespace, source.Name))
		return members, problem, nil
	}
	census, err := r.takeCensus(ctx, g)
	if err != nil {
		return nil, nil, err
	}
	members, problem := group.List(g, census)
	if all := group.WithNewcomers(census); !group.IsShort(problem) || equality.Semantic.DeepEqual(all, members) {
		r.timers.reset(g.UID, "short")
	} else if r.timers.lasted(ctx, g.UID, "short", shortPatience) {
		members = all
	}
	return members, problem, nil
}

func (r *groupReconciler) writeStatus(ctx context.Context, g *v1alpha1.ListenerGroup, status v1alpha1.ListenerGroupStatus) error {
	if equality.Semantic.DeepEqual(status, g.Status) {
		return nil
	}
	c := change{target: targetOf(explain.KindGroup, g).withAspect("the status of"), verb: changed, fields: []string{"status"}}
	c.reason = describeChange(g.Status.Members, status.Members)
	if p := status.Problem; p != nil {
		c.reason += fmt.Sprintf("; %s: %s", p.Reason, p.Cause)
	}
	listChanges := !equality.Semantic.DeepEqual(status.Members, g.Status.Members)
	g.Status = status
	status.Conditions = withoutTransitionTimes(status.Conditions)
	content := digestOf(v1alpha1.ListenerGroup{ObjectMeta: metav1.ObjectMeta{UID: g.UID}, Status: status})
	err := r.pacer.write(ctx, c, content, func() error { return r.Status().Update(ctx, g) })
	if err == nil && listChanges {
		listChangesTotal.WithLabelValues(g.Namespace).Inc()
	}
	return err
}

// describeChange says for the log how a group's list has changed.
func describeChange(before, after []v1alpha1.GroupMember) string {
	old := map[string]v1alpha1.GroupMember{}
	for _, m := range before {
		old[m.Name] = m
	}
	var joined, moved, left []string
	for _, m := range after {
		if was, known := old[m.Name]; !known {
			joined = append(joined, m.Name)
		} else if !equality.Semantic.DeepEqual(was, m) {
			moved = append(moved, m.Name)
		}
		delete(old, m.Name)
	}
	for _, m := range before {
		if _, gone := old[m.Name]; gone {
			left = append(left, m.Name)
		}
	}
	return fmt.Sprintf("it lists %d members (joined: %s; with another address: %s; left: %s)", len(after), explain.List(joined), explain.List(moved), explain.List(left))
}

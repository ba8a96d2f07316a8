package group

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	decide "github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// triggers says which changes wake a group.
func (r *reconciler) triggers() []loop.Trigger {
	s := r.store
	return []loop.Trigger{
		loop.On(s.Groups, func(g *v1alpha1.ListenerGroup) []loop.Key {
			return loop.Keys(append(s.Groups.By(store.BySource, client.ObjectKeyFromObject(g).String()), g)...)
		}),
		loop.On(s.Listeners, func(l *v1alpha1.Listener) []loop.Key { return r.groupsConcernedBy(l) }),
		loop.On(s.Listeners, r.mirrorsThatShape),
		// A member on a node has an address as soon as its pod is scheduled, which its Listener's status does not show.
		loop.On(s.Pods, func(p *corev1.Pod) []loop.Key { return r.groupsOfPods(p) }),
		loop.On(s.PodListeners, func(o *v1alpha1.PodListeners) []loop.Key {
			var keys []string
			for _, c := range o.Spec.Certificates {
				keys = append(keys, store.ListenerKey(o.Namespace, c.ListenerName))
			}
			if pod := s.PodOf(o); pod != nil && len(keys) > 0 { // Its other Listeners have waited for that certificate too.
				keys = append(keys, store.PodListenerKeys(pod)...)
			}
			return r.groupsConcernedBy(s.ListenersByKeys(keys...)...)
		}),
		loop.On(s.Nodes, func(n *corev1.Node) []loop.Key {
			keys := r.groupsOfPods(s.JoinedPodsOn(n.Name)...)
			if s.Nodes.Get("", n.Name) != n { // It has changed or gone.
				keys = append(keys, loop.Keys(slices.DeleteFunc(s.Groups.All(), func(g *v1alpha1.ListenerGroup) bool { return !r.listsNodeWithoutPod(g) })...)...)
			}
			return keys
		}),
		loop.On(s.Services, func(o *corev1.Service) []loop.Key {
			return r.groupsConcernedBy(s.ListenersNamedLike(o)...)
		}),
		loop.On(s.Classes, func(c *v1alpha1.ListenerClass) []loop.Key {
			return r.groupsConcernedBy(s.Listeners.By(store.ByClass, c.Name)...)
		}),
		loop.On(s.StatefulSets, func(set *appsv1.StatefulSet) []loop.Key {
			return loop.Keys(s.Groups.In(set.Namespace)...)
		}),
		loop.On(s.ConfigMaps, r.groupsOfConfigMap),
		loop.OnDriver(s, func() []loop.Key { return loop.Keys(s.Groups.All()...) }),
	}
}

// groupsConcernedBy returns the groups whose status may depend on Listeners. A group that selects nothing tells why,
// which depends on all Listeners of its namespace.
func (r *reconciler) groupsConcernedBy(listeners ...*v1alpha1.Listener) []loop.Key {
	var keys []loop.Key
	for _, l := range listeners {
		for _, g := range r.store.Groups.In(l.Namespace) {
			selector, _ := decide.SelectorOf(g)
			if selector.Selects(l) || decide.Listed(g, l) != nil || explain.ReadyReason(g.Status.Conditions) == v1alpha1.ReasonNoMatchingListeners {
				keys = append(keys, client.ObjectKeyFromObject(g))
			}
		}
	}
	return keys
}

// mirrorsThatShape returns the mirrors whose own lists may use a Listener's pod or ordinal, which their source does not publish.
func (r *reconciler) mirrorsThatShape(l *v1alpha1.Listener) []loop.Key {
	var keys []loop.Key
	for _, source := range r.store.Groups.In(l.Namespace) {
		for _, mirror := range r.store.Groups.By(store.BySource, client.ObjectKeyFromObject(source).String()) {
			if len(mirror.Spec.Lists) > 0 && decide.Listed(source, l) != nil {
				keys = append(keys, client.ObjectKeyFromObject(mirror))
			}
		}
	}
	return keys
}

// listsNodeWithoutPod reports whether a group has a member on node ports whose pod is away. Nothing tells which node has that
// member's address.
func (r *reconciler) listsNodeWithoutPod(g *v1alpha1.ListenerGroup) bool {
	return g.Spec.From == nil && slices.ContainsFunc(g.Status.Members, func(m v1alpha1.GroupMember) bool {
		l := r.store.Listeners.Get(g.Namespace, m.Name)
		return l != nil && len(l.Status.NodePorts) > 0 && len(l.Status.IngressAddresses) == 0
	})
}

func (r *reconciler) groupsOfPods(pods ...*corev1.Pod) []loop.Key {
	var keys []string
	for _, pod := range pods {
		keys = append(keys, store.PodListenerKeys(pod)...)
	}
	return r.groupsConcernedBy(r.store.ListenersByKeys(keys...)...)
}

// groupsOfConfigMap returns the groups that may want a ConfigMap, and the one that has written it, which may be gone.
func (r *reconciler) groupsOfConfigMap(configMap *corev1.ConfigMap) []loop.Key {
	writer := configMap.Labels[v1alpha1.LabelGroup]
	if writer == "" { // It holds the numbers of a shared load balancer, or a CA's roots.
		return nil
	}
	return append(loop.Keys(r.store.Groups.In(configMap.Namespace)...), loop.Key{Namespace: configMap.Namespace, Name: writer})
}

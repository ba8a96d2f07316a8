package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// groupsOfConfigMap returns the groups that may want a ConfigMap, and the one that has written it, which may be gone.
func (s *store) groupsOfConfigMap(configMap *corev1.ConfigMap) []types.NamespacedName {
	writer := configMap.Labels[v1alpha1.LabelGroup]
	if writer == "" { // It holds the numbers of a shared load balancer.
		return nil
	}
	return append(keysOf(s.groups.by(toolscache.NamespaceIndex, configMap.Namespace)...), types.NamespacedName{Namespace: configMap.Namespace, Name: writer})
}

// withdrawConfigMaps takes the list of a group that does not exist out of its ConfigMaps, because nothing would keep it current.
func (r *groupReconciler) withdrawConfigMaps(ctx context.Context, key types.NamespacedName) error {
	// The key may come from a label, which holds only a stand-in for a long name.
	hasLabel := func(g *v1alpha1.ListenerGroup) bool { return v1alpha1.LabelValue(g.Name) == key.Name }
	if slices.ContainsFunc(r.store.groups.by(toolscache.NamespaceIndex, key.Namespace), hasLabel) {
		return nil
	}
	gone := &v1alpha1.ListenerGroup{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return r.syncFormerConfigMaps(ctx, gone, nil, false)
}

// syncConfigMaps writes a list of members into a group's ConfigMap. cutOff means that the group is a mirror with no right
// to a list.
func (r *groupReconciler) syncConfigMaps(ctx context.Context, g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, cutOff bool) (*explain.Problem, error) {
	problem, err := r.syncWantedConfigMap(ctx, g, members, cutOff)
	if err = cmp.Or(err, r.syncFormerConfigMaps(ctx, g, members, cutOff)); err != nil {
		return asProblem(err)
	}
	return problem, nil
}

func (r *groupReconciler) syncWantedConfigMap(ctx context.Context, g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, cutOff bool) (*explain.Problem, error) {
	if group.ConfigMapName(g) == "" {
		return nil, nil
	}
	live, err := fetch[corev1.ConfigMap](ctx, r, g.Namespace, group.ConfigMapName(g))
	switch {
	case err != nil:
		return nil, err
	case live == nil:
		return r.createConfigMap(ctx, g, members)
	case !group.MayUse(g, live):
		return group.ConfigMapTaken(g), nil
	}
	return r.updateConfigMap(ctx, g, live, members, cutOff)
}

// syncFormerConfigMaps gives up the ConfigMaps that a group had under other names. Until the one that it asks for now
// exists, they stay and follow the list, so that a name which cannot be had costs nothing.
func (r *groupReconciler) syncFormerConfigMaps(ctx context.Context, g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, cutOff bool) error {
	name := group.ConfigMapName(g)
	wanted := r.store.configMaps.get(g.Namespace, name)
	var failure error
	for _, cached := range r.store.configMaps.by(toolscache.NamespaceIndex, g.Namespace) {
		if cached.Name == name || !group.HasWritten(g, cached) {
			continue
		}
		var err error
		switch former, reason := cached.DeepCopy(), fmt.Sprintf("ListenerGroup %q no longer asks for it", g.Name); {
		case name != "" && (wanted == nil || !group.HasWritten(g, wanted)):
			_, err = r.updateConfigMap(ctx, g, former, members, cutOff)
		case mayDelete(g, former):
			err = r.removeConfigMap(ctx, former, reason)
		default:
			err = r.patch(ctx, explain.KindConfigMap, former, reason, func() { group.Release(g, former) })
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// createConfigMap makes the ConfigMap only once all its keys have a value. Until then, kubelet holds back the pods that
// need it.
func (r *groupReconciler) createConfigMap(ctx context.Context, g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember) (*explain.Problem, error) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: group.ConfigMapName(g)}}
	data, problem := group.ConfigMapData(g, members, configMap)
	if problem != nil || len(members) == 0 {
		return problem, nil
	}
	group.Shape(g, configMap, data, r.store.drivers.get("", v1alpha1.DriverName))
	err := r.create(ctx, explain.KindConfigMap, configMap, fmt.Sprintf("ListenerGroup %q asks for it", g.Name))
	if apierrors.IsAlreadyExists(err) { // Only our own ConfigMaps are cached. The pacer has planned the next try.
		return group.ConfigMapTaken(g), nil
	}
	return nil, err
}

// updateConfigMap deletes the ConfigMap of a group that has no list, so that new pods wait for one. That of a mirror which
// is cut off is emptied instead, because only that takes the list from the pods that have mounted it.
func (r *groupReconciler) updateConfigMap(ctx context.Context, g *v1alpha1.ListenerGroup, live *corev1.ConfigMap, members []v1alpha1.GroupMember, cutOff bool) (*explain.Problem, error) {
	reason := fmt.Sprintf("ListenerGroup %q lists %d members", g.Name, len(members))
	if len(members) == 0 && !cutOff && mayDelete(g, live) {
		return nil, r.removeConfigMap(ctx, live, reason)
	}
	data, problem := group.ConfigMapData(g, members, live)
	return problem, r.patch(ctx, explain.KindConfigMap, live, reason, func() { group.Shape(g, live, data, r.store.drivers.get("", v1alpha1.DriverName)) })
}

// mayDelete is also false for a ConfigMap that a finalizer holds, whose list must be taken out instead.
func mayDelete(g *v1alpha1.ListenerGroup, configMap *corev1.ConfigMap) bool {
	return configMap.DeletionTimestamp == nil && !group.HasOthersKeys(g, configMap)
}

// removeConfigMap deletes only the version that we have seen, because somebody may have added keys since.
func (r *groupReconciler) removeConfigMap(ctx context.Context, configMap *corev1.ConfigMap, reason string) error {
	whole := targetOf(explain.KindConfigMap, configMap)
	r.pacer.forget(whole) // To make it again later is no repeated write.
	seen := client.Preconditions{UID: &configMap.UID, ResourceVersion: &configMap.ResourceVersion}
	c := change{target: whole.withAspect("the deletion of"), verb: deleted, reason: reason, object: configMap}
	err := r.pacer.write(ctx, c, digestOf(seen), func() error {
		return r.deletions.send(configMap.UID, func() error { return r.Delete(ctx, configMap, seen, client.DisableReadYourWritesConsistency) })
	})
	if errors.Is(err, errUndone) {
		return nil // It is deleted, and the cache has yet to show that.
	}
	return err
}

//go:build cluster

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/e2e/faults/model"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// This file has the steps that users take. Each changes the model and the cluster alike, and returns what it has done. Its
// random choices depend only on the model, so that a seed repeats them.

var (
	classNames    = []string{"red", "green", "blue"}
	workloadNames = []string{"a", "b", "c"}

	// A value that is listed twice is chosen twice as often. Most of the time, most workloads should work.
	ways      = []model.Way{model.Own, model.Own, model.Own, model.Shared, model.Shared, model.NodePort, model.Pinned, model.Inside}
	forms     = []model.Form{model.Inline, model.Injected, model.Ephemeral, model.Template, model.Named}
	ranges    = []model.Ranges{model.Unrestricted, model.Unrestricted, model.Unrestricted, model.BothClients, model.OnlyFriend, model.OnlyFriend, model.Garbled}
	overrides = []model.Override{model.NoOverride, model.NoOverride, model.Narrow, model.Widen, model.Retype}
	typos     = []model.Typo{model.NoTypo, model.NoTypo, model.NoTypo, model.InClassName, model.InPort, model.InNodePort}
)

func pick[T any](e *edits, values ...T) T { return values[e.random.IntN(len(values))] }

// change gives a field another of values.
func change[T comparable](e *edits, field *T, values ...T) {
	*field = pick(e, slices.DeleteFunc(slices.Clone(values), func(value T) bool { return value == *field })...)
}

func (e *edits) oneIn(n int) bool { return e.random.IntN(n) == 0 }

func (e *edits) step() string {
	s, name := pick(e, e.teams...), pick(e, workloadNames...)
	w := e.world.Workloads[s.Name+"/"+name]
	switch n := e.random.IntN(100); {
	case n < 26:
		return e.editClass(pick(e, classNames...))
	case n < 36:
		return e.editNamespace(s)
	case n < 46:
		return e.editService(s)
	case n < 48:
		return e.restore(s)
	case w == nil:
		return e.addWorkload(s, name)
	case n < 74:
		return e.editOptions(s, w)
	case n < 82:
		change(e, &w.Replicas, 0, 1, 1, 2, 2)
		e.updateTemplate(s, w)
		return fmt.Sprintf("scales %s to %d", w, w.Replicas)
	case n < 89:
		e.deletePods(s, w)
		return "rolls " + w.String()
	case n < 94:
		return e.copyPod(s, w)
	}
	e.deleteWorkload(s, w)
	return "deletes " + w.String()
}

func (e *edits) editClass(name string) string {
	c, verb := e.world.Classes[name], "edits"
	switch n := e.random.IntN(20); {
	case c.Deleted:
		c.Deleted, verb = false, "brings back"
	case n == 0:
		c.Deleted = true
		e.Kubectl("delete", "listenerclass", name)
		return "deletes class " + name
	case n < 3:
		e.Kubectl("delete", "listenerclass", name)
		c.Way, c.Ranges, verb = pick(e, ways...), pick(e, ranges...), "replaces"
	case n < 5:
		c.Reserved = !c.Reserved
	case n < 7:
		change(e, &c.Overrides, "Narrowing", "Narrowing", "Any", "None")
	case n < 11 || !c.Way.IsBalancer():
		change(e, &c.Way, ways...)
	case n < 17:
		change(e, &c.Ranges, ranges...)
	default:
		c.NodePorts = !c.NodePorts
	}
	e.Apply(classManifest(name, c))
	return fmt.Sprintf("%s class %s: %+v", verb, name, *c)
}

func (e *edits) editNamespace(s *testcluster.Space) string {
	switch n := e.world.Namespaces[s.Name]; {
	case n.Full:
		n.Full = false
		s.Kubectl("delete", "quota", "full")
	case e.oneIn(3):
		n.Picky = !n.Picky
		s.Group("all", groupSpec(n))
	case pick(e, true, false, false):
		n.Full = true
		s.Kubectl("create", "quota", "full", "--hard=services.loadbalancers=0,services.nodeports=0")
	default:
		n.Granted = !n.Granted
		s.Kubectl("label", "--overwrite", "namespace", s.Name, fmt.Sprint(grantLabel, "=", n.Granted))
	}
	return fmt.Sprintf("edits namespace %s: %+v", s.Name, *e.world.Namespaces[s.Name])
}

// byHand is the field manager of a user who edits one of our Services.
const byHand = "by-hand"

// editService changes one of our Services by hand. The API server refuses some of the edits for some Services.
func (e *edits) editService(s *testcluster.Space) string {
	which, edit := e.random.Int(), pick(e,
		`{"loadBalancerSourceRanges": ["0.0.0.0/0"]}`, `{"loadBalancerSourceRanges": null}`, `{"allocateLoadBalancerNodePorts": true}`,
		`{"type": "LoadBalancer"}`, `{"type": "NodePort", "loadBalancerSourceRanges": null}`, `{"selector": {"$patch": "replace", "app": "a"}}`, "delete")
	var services corev1.ServiceList
	require.NoError(e.T, s.Client.List(e.T.Context(), &services, client.InNamespace(s.Name)))
	services.Items = slices.DeleteFunc(services.Items, func(service corev1.Service) bool { return e.isUnclaimed(&service) })
	if len(services.Items) == 0 {
		return "finds no Service to edit in " + s.Name
	}
	service := &services.Items[which%len(services.Items)]
	e.patrol.excuse(s.Name)
	e.world.Namespaces[s.Name].Edited = true
	var err error
	if edit == "delete" {
		err = s.Client.Delete(e.T.Context(), service)
	} else {
		err = s.Client.Patch(e.T.Context(), service, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec": `+edit+`}`)), client.FieldOwner(byHand))
	}
	return fmt.Sprintf("edits Service %s/%s by hand: %s (error: %v)", s.Name, service.Name, edit, err)
}

func (e *edits) addWorkload(s *testcluster.Space, name string) string {
	w := &model.Workload{
		Namespace: s.Name, Name: name, Form: pick(e, forms...), Replicas: pick[int32](e, 1, 2), Class: pick(e, classNames...), TLS: e.oneIn(3), Group: e.oneIn(3),
	}
	e.world.Workloads[s.Name+"/"+name] = w
	if w.Form == model.Named {
		s.Listener(w.Name, listenerSpec(w))
	}
	s.Create(workloadManifest(w))
	return "adds " + w.String()
}

func (e *edits) editOptions(s *testcluster.Space, w *model.Workload) string {
	switch n := e.random.IntN(10); {
	case n < 3 && (w.Ranges != model.Unrestricted || w.Override != model.NoOverride || w.Typo != model.NoTypo):
		w.Ranges, w.Override, w.Typo = model.Unrestricted, model.NoOverride, model.NoTypo
	case n < 5:
		change(e, &w.Class, classNames...)
	case n < 7 && w.Form == model.Named:
		change(e, &w.Override, overrides...)
	case n < 8:
		change(e, &w.Ranges, ranges...)
	default:
		change(e, &w.Typo, typos...)
	}
	if w.Form == model.Named {
		s.Listener(w.Name, listenerSpec(w))
	}
	e.updateTemplate(s, w)
	for _, pod := range e.podsOf(s, w) {
		annotated := pod.DeepCopy()
		annotate(&annotated.ObjectMeta, w)
		require.NoError(e.T, client.IgnoreNotFound(s.Client.Patch(e.T.Context(), annotated, client.MergeFrom(&pod))))
	}
	return "edits " + w.String()
}

func (e *edits) updateTemplate(s *testcluster.Space, w *model.Workload) {
	if isStateful(w) {
		testcluster.Edit(s, w.Name, func(set *appsv1.StatefulSet) {
			*set.Spec.Replicas = w.Replicas
			annotate(&set.Spec.Template.ObjectMeta, w)
		})
	} else {
		testcluster.Edit(s, w.Name, func(set *appsv1.ReplicaSet) {
			*set.Spec.Replicas = w.Replicas
			annotate(&set.Spec.Template.ObjectMeta, w)
		})
	}
}

// podsOf returns a workload's pods and their copy.
func (e *edits) podsOf(s *testcluster.Space, w *model.Workload) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(e.T, s.Client.List(e.T.Context(), &pods, client.InNamespace(s.Name)))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, w.Name+"-") })
}

func (e *edits) deletePods(s *testcluster.Space, w *model.Workload) {
	for _, pod := range e.podsOf(s, w) {
		require.NoError(e.T, client.IgnoreNotFound(s.Client.Delete(e.T.Context(), &pod)))
	}
}

// copyPod does what "kubectl debug --copy-to" does. The copy keeps the labels that the controller has given the original.
func (e *edits) copyPod(s *testcluster.Space, w *model.Workload) string {
	pods := e.podsOf(s, w)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == w.Copy() }) {
		return "finds nothing to copy of " + w.String()
	}
	copied := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: w.Copy(), Labels: pods[0].Labels, Annotations: pods[0].Annotations}, Spec: pods[0].Spec}
	copied.Spec.NodeName = ""
	maps.DeleteFunc(copied.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, v1alpha1.MountLabelPrefix) })
	s.Create(copied)
	return "copies pod " + pods[0].Name + " of " + w.String()
}

func (e *edits) deleteWorkload(s *testcluster.Space, w *model.Workload) {
	e.removeWorkload(s, w)
	e.awaitNoPods(s, w)
	delete(e.world.Workloads, s.Name+"/"+w.Name)
}

func (e *edits) removeWorkload(s *testcluster.Space, w *model.Workload) {
	set := workloadManifest(w)
	set.SetNamespace(s.Name)
	s.Delete(set)
	e.deletePods(s, w)
	if w.Form == model.Named {
		s.Kubectl("delete", "listener", w.Name)
	}
}

// awaitNoPods waits for the pods of a workload that has been removed, and then deletes its claims.
func (e *edits) awaitNoPods(s *testcluster.Space, w *model.Workload) {
	e.Eventually(func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, s.Client.List(e.T.Context(), &pods, client.InNamespace(s.Name)))
		assert.False(c, slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, w.Name+"-") }), "%s still has pods", w)
	})
	s.Kubectl("delete", "persistentvolumeclaims", "--selector=app="+w.Name)
}

// isUnclaimed reports whether a Service has been restored, and no Listener has come back for it.
func (e *edits) isUnclaimed(service *corev1.Service) bool {
	return e.restored[service.UID] && len(service.OwnerReferences) == 0 && !e.patrol.hasCarried(service.UID)
}

// restore exports what the manual says to back up, loses the namespace's content, and creates it again in the manual's order.
func (e *edits) restore(s *testcluster.Space) string {
	var (
		services corev1.ServiceList
		ledgers  corev1.ConfigMapList
		claims   corev1.PersistentVolumeClaimList
	)
	for _, list := range []client.ObjectList{&services, &claims} {
		require.NoError(e.T, s.Client.List(e.T.Context(), list, client.InNamespace(s.Name)))
	}
	require.NoError(e.T, s.Client.List(e.T.Context(), &ledgers, client.InNamespace(s.Name), client.HasLabels{v1alpha1.LabelSharedByClass}))
	workloads := slices.DeleteFunc(slices.Collect(maps.Values(e.world.Workloads)), func(w *model.Workload) bool { return w.Namespace != s.Name })

	e.patrol.excuse(s.Name)
	e.world.Namespaces[s.Name].Edited = true
	for _, w := range workloads {
		e.removeWorkload(s, w)
	}
	for _, w := range workloads {
		e.awaitNoPods(s, w)
	}
	e.Eventually(func(c *assert.CollectT) {
		left, err := s.TryKubectl("get", "listeners,persistentvolumeclaims", "-o", "name")
		assert.NoError(c, err)
		assert.Empty(c, left)
	})
	s.Kubectl("delete", "services", "--all")
	s.Kubectl("delete", "configmaps", "--selector="+v1alpha1.LabelSharedByClass)

	for _, service := range services.Items {
		// A quota may refuse it, and a Service of another namespace may have taken its node port.
		if restored := testcluster.Exported(&service); s.Client.Create(e.T.Context(), restored) == nil {
			e.restored[restored.UID] = true
		}
	}
	for _, ledger := range ledgers.Items {
		require.NoError(e.T, client.IgnoreAlreadyExists(s.Client.Create(e.T.Context(), testcluster.Exported(&ledger))))
	}
	for _, claim := range claims.Items {
		if len(claim.OwnerReferences) == 0 {
			s.Create(testcluster.Exported(&claim))
		}
	}
	for _, w := range workloads {
		if w.Form == model.Named {
			s.Listener(w.Name, listenerSpec(w))
		}
		s.Create(workloadManifest(w))
	}
	return "restores namespace " + s.Name + " from an export"
}

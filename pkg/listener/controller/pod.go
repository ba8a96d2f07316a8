package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// podReconciler joins each pod to its Listeners, and tells it their addresses through its PodListeners.
type podReconciler struct {
	reconciler

	restarts *restarts
	room     *extrasRoom
}

func addPodReconciler(mgr manager.Manager, shared reconciler) error {
	r, s := &podReconciler{reconciler: shared, room: newExtrasRoom(), restarts: &restarts{history: cache.NewExpiring()}}, shared.store
	pod := func(key types.NamespacedName) []client.Object { return objects(s.pods.get(key.Namespace, key.Name)) }
	_, err := r.addLoop(mgr, loop{"pod", r.reconcile, pod},
		on(s, s.pods, func(p *corev1.Pod) []types.NamespacedName {
			var pods []*corev1.Pod
			if isPlugin(p) {
				pods = s.joinedPodsOn(p.Spec.NodeName)
			}
			if slices.ContainsFunc(p.Spec.Volumes, volume.IsInline) || len(s.listenerClaims(p)) > 0 || hasOptions(p) || hasClosedLabel(p) {
				pods = append(pods, p)
			}
			return keysOf(pods...)
		}),
		// A StatefulSet decides which pods are only guests of a claim.
		onlyWhen(s.statefulSets, replaced, func(set *appsv1.StatefulSet) []types.NamespacedName {
			return keysOf(s.podsOfClaims(s.claimsOfSet(set)...)...)
		}),
		// The Listener of a shared claim has the ports of all its pods. When one pod ends, the others are reconciled,
		// which removes its ports. A pod may also be waiting for another's options to change.
		onlyWhen(s.pods, podEndedOrEdited, func(p *corev1.Pod) []types.NamespacedName { return keysOf(s.podsOfClaims(s.listenerClaims(p)...)...) }),
		onlyWhen(s.drivers, replaced, func(d *storagev1.CSIDriver) []types.NamespacedName {
			if d.Name != v1alpha1.DriverName {
				return nil
			}
			return keysOf(s.podsOfListeners(s.listeners.all()...)...)
		}),
		on(s, s.claims, func(c *corev1.PersistentVolumeClaim) []types.NamespacedName {
			if !s.isListenerClaim(c) {
				return nil
			}
			return keysOf(s.podsOfClaims(c)...)
		}),
		on(s, s.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName {
			return keysOf(s.podsOfClaims(s.claimsOfVolumes(pv)...)...)
		}),
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName { return keysOf(s.podsOfListeners(l)...) }),
		keptListTrigger(s),
		r.room.trigger(s),
		on(s, s.groups, func(g *v1alpha1.ListenerGroup) []types.NamespacedName { return keysOf(s.readersOf(g)...) }),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			// A pod can do nothing with a Service until its Listener has a status, and that will wake it.
			listeners := slices.DeleteFunc(s.listenersByKeys(listenerKey(o.Namespace, o.Name)), isNew)
			return keysOf(s.podsOfListeners(listeners...)...)
		}),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName {
			return keysOf(append(s.podsOfListeners(s.listeners.by(byClass, c.Name)...), s.podsOfClaims(s.claimsOfClass(c)...)...)...)
		}),
		on(s, s.nodes, func(n *corev1.Node) []types.NamespacedName {
			pinned := s.claimsOfVolumes(s.volumes.by(byNode, v1alpha1.LabelValue(n.Name))...)
			return keysOf(append(s.joinedPodsOn(n.Name), s.podsOfClaims(pinned...)...)...)
		}),
		on(s, s.podListeners, func(o *v1alpha1.PodListeners) []types.NamespacedName {
			if len(o.OwnerReferences) == 0 {
				return nil
			}
			return []types.NamespacedName{{Namespace: o.Namespace, Name: o.OwnerReferences[0].Name}}
		}),
	)
	return err
}

func (r *podReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	pod, err := fetch[corev1.Pod](ctx, r, key.Namespace, key.Name)
	if pod == nil {
		return err
	}
	live, err := fetch[v1alpha1.PodListeners](ctx, r, pod.Namespace, v1alpha1.PodListenersName(pod.UID))
	if err != nil {
		return err
	}
	if live == nil {
		live = &v1alpha1.PodListeners{}
	}
	mounts, err := r.mountsOf(ctx, pod)
	if err != nil {
		return err
	}
	if pod.DeletionTimestamp == nil {
		r.warnOfMistakes(ctx, pod, mounts)
	}
	if len(mounts) == 0 || pod.DeletionTimestamp != nil || podstate.Finished(pod) {
		return cmp.Or(r.dropClosedLabel(ctx, pod), r.endWait(ctx, pod, live, mounts))
	}
	if err := r.join(ctx, pod, live, mounts); err != nil {
		return err
	}
	r.warnPod(ctx, pod, mounts)

	spec, problem, settled := gather(mounts)
	// Write a problem that needs a person at once. Otherwise write only if the pod has a node, because no plugin waits
	// for it before that, and only if the result is not about to change anyway.
	if problem.IsBroken() || pod.Spec.NodeName != "" && (settled || problem != nil) {
		if err := r.writePodListeners(ctx, pod, live, spec, problem); err != nil {
			return err
		}
		r.reportAddressChanges(pod, live.Spec.Listeners, spec.Listeners)
	}
	if settled || problem != nil {
		r.events.report(ctx, pod, problem)
	}
	return r.restartIfAsked(ctx, pod, mounts)
}

// gather collects the content and the most pressing problem of a pod's volumes. A volume that has no content now keeps
// what it had. settled is false while a volume has neither current content nor a problem.
func gather(mounts []*mount) (spec v1alpha1.PodListenersSpec, problem *explain.Problem, settled bool) {
	spec, settled = v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{}, Extras: map[string]v1alpha1.VolumeExtras{}}, true
	for _, m := range mounts {
		c := cmp.Or(m.content, &content{&m.previous, &m.previousExtras})
		if c.entry != nil && len(c.entry.IngressAddresses) > 0 {
			spec.Listeners[m.name] = *c.entry
		}
		if c.extras != nil && c.extras.VolumeHandle != "" {
			spec.Extras[m.name] = *c.extras
		}
		trouble := m.problem.OfVolume(m.name)
		if m.wasGiven() && m.isCurrent() {
			trouble = trouble.WithRemark("The volume keeps its last good files")
		} else if m.wasGiven() {
			trouble = trouble.WithRemark("The volume keeps its last addresses")
		}
		if !m.isCurrent() && trouble == nil {
			settled = false
		}
		if problem == nil || trouble.IsBroken() && !problem.IsBroken() {
			problem = trouble
		}
	}
	return spec, problem, settled
}

// endWait tells the node plugin to stop waiting for the addresses of a pod that will never start. kubelet makes only
// one call at a time for a volume, so the open publish call would delay the pod's replacement.
func (r *podReconciler) endWait(ctx context.Context, pod *corev1.Pod, live *v1alpha1.PodListeners, mounts []*mount) error {
	hasAllEntries := !slices.ContainsFunc(mounts, func(m *mount) bool {
		return live.Spec.Listeners[m.name].Scope == "" && live.Spec.Extras[m.name].VolumeHandle == ""
	})
	startedWithoutUs := live.UID == "" && (podstate.Started(pod) || podstate.Finished(pod))
	if pod.Spec.NodeName == "" || hasAllEntries || startedWithoutUs {
		return nil
	}
	spec := v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{}, Extras: live.Spec.Extras}
	maps.Copy(spec.Listeners, live.Spec.Listeners)
	return r.writePodListeners(ctx, pod, live, spec, explain.Waiting(v1alpha1.ReasonPodTerminating, explain.Pod(pod.Name), "the pod is ending before it got its addresses"))
}

func (r *podReconciler) writePodListeners(ctx context.Context, pod *corev1.Pod, live *v1alpha1.PodListeners, spec v1alpha1.PodListenersSpec, problem *explain.Problem) error {
	want := volume.PodListeners(pod, live, spec, problem, metav1.Now())
	if equality.Semantic.DeepEqual(want, live) {
		return nil
	}
	content := v1alpha1.PodListeners{Spec: *want.Spec.DeepCopy(), Status: v1alpha1.PodListenersStatus{Conditions: withoutTransitionTimes(want.Status.Conditions)}}
	for i := range content.Status.Conditions {
		content.Status.Conditions[i].ObservedGeneration = 0 // Each write raises it.
	}
	c := change{target: targetOf(explain.KindPodListeners, want), verb: changed}
	c.reason = fmt.Sprintf("pod %q has the addresses %s", pod.Name, cmp.Or(want.Status.EndpointSummary, "of no volume"))
	if problem != nil {
		c.reason = fmt.Sprintf("pod %q has the problem %s: %s", pod.Name, problem.Reason, problem.Cause)
	}
	if live.UID == "" {
		c.verb = created
		err := r.pacer.write(ctx, c, digestOf(content), func() error { return r.Create(ctx, want) })
		if err == nil && problem == nil && isWaitingPod(pod) && equality.Semantic.DeepEqual(want.Spec, content.Spec) {
			ignoreEcho(ctx, want)
		}
		return err
	}
	// One empty entry tells the API server to stop recording who has set which field. Only we write a PodListeners, and
	// that record is much of the cost of an update, of which a change to a group takes one for each reader.
	want.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return r.pacer.write(ctx, c, digestOf(content), func() error { return r.Update(ctx, want) })
}

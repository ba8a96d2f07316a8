package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// strayPatience is how long a Listener that was restored from a backup waits for its pod or claim before it is deleted.
// It cannot wait for ever: a Deployment's pods come back under new names and never use their old Listeners, and each of
// those may hold a load balancer.
const strayPatience = time.Hour

// unseenCheck is how often we ask about a pod or claim that exists, and that the cache lacks. If it is deleted before the
// watch is back, no event will ever tell of it.
const unseenCheck = 5 * time.Second

// use says whether the volume that a Listener was made for still needs it.
type use int

const (
	useUnknown use = iota // no pod or claim in the cache is the one that it was made for
	useOngoing
	useOver // the volume lives as long as its pod, and that pod has finished
	useLeft // the volume no longer has a class, because its pod's overrides have changed
)

// useOf looks for the pod or claim that a Listener was made for.
func (s *store) useOf(l *v1alpha1.Listener) use {
	if pod := s.pods.get(l.Namespace, l.Annotations[v1alpha1.AnnotationPod]); pod != nil && ownership.BelongsTo(l, pod.UID) {
		if podstate.Finished(pod) {
			return useOver
		}
		if hasLeftInlineListener(pod, l) {
			return useLeft
		}
		return useOngoing
	}
	claim := s.claims.get(l.Namespace, l.Name)
	if claim == nil || !ownership.BelongsTo(l, claim.UID) && !s.ownedByVolumeOf(l, claim) {
		return useUnknown
	}
	if owner := metav1.GetControllerOf(claim); owner != nil && owner.Kind == "Pod" && len(s.podsOfClaims(claim)) == 0 {
		if pod := s.pods.get(l.Namespace, owner.Name); pod != nil && pod.UID == owner.UID && podstate.Finished(pod) {
			return useOver
		}
	}
	if pv := s.volumes.get("", claim.Spec.VolumeName); pv != nil && volume.IsListenerVolume(pv) && s.haveLeftClaimsListener(claim, pv, l) {
		return useLeft
	}
	return useOngoing
}

// A pod's override can move a volume from a Listener of its own to one that it joins by name, or to none if it only reads
// a group. The next two functions report that only once the pod has lost the label of its old Listener, which it keeps
// until the new one is usable.

func hasLeftInlineListener(pod *corev1.Pod, l *v1alpha1.Listener) bool {
	return !hasMountLabel(pod, l) && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if !volume.IsInline(v) || volume.InlineListenerName(pod.Name, v.Name) != l.Name {
			return false
		}
		attributes := ownAttributes(pod, v)
		_, name := volume.Target(attributes)
		return onlyReads(attributes) || joinsOther(pod, name, l)
	})
}

func (s *store) haveLeftClaimsListener(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, l *v1alpha1.Listener) bool {
	pods := s.podsBehind(claim)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return hasMountLabel(pod, l) }) {
		return false
	}
	overrides := volume.OverridesOfClaim(claim, pods)
	_, name := overrides.Target(volume.Target(pv.Spec.CSI.VolumeAttributes))
	return onlyReads(overrides.Apply(volume.BoundAttributes(claim, pv.Spec.CSI.VolumeAttributes))) ||
		!slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !joinsOther(pod, name, l) })
}

func hasMountLabel(pod *corev1.Pod, l *v1alpha1.Listener) bool {
	_, labelled := pod.Labels[v1alpha1.MountLabel(l.UID)]
	return labelled
}

// onlyReads reports whether a volume's attributes name a group, and neither a class nor a Listener.
func onlyReads(attributes map[string]string) bool {
	class, name := volume.Target(attributes)
	return class == "" && name == "" && volume.GroupOf(attributes) != ""
}

// joinsOther reports whether a pod has the mount label of the Listener with a name, and that is not l.
func joinsOther(pod *corev1.Pod, name string, l *v1alpha1.Listener) bool {
	name = volume.NameForPod(name, pod)
	return name != "" && name != l.Name && slices.Contains(mountedListeners(pod), v1alpha1.LabelValue(name))
}

func (s *store) ownedByVolumeOf(l *v1alpha1.Listener, claim *corev1.PersistentVolumeClaim) bool {
	pv := s.volumes.get("", claim.Spec.VolumeName)
	return pv != nil && s.claimOf(pv) != nil && ownership.OwnedBy(l, pv.UID)
}

// ownerExists reports whether the cache has a Listener's owner. One of a kind that we do not watch is taken to exist.
func (s *store) ownerExists(namespace string, owner metav1.OwnerReference) bool {
	var found []client.Object
	switch {
	case ownership.IsAnchor(owner):
		return false // The CSIDriver is an owner only to keep the garbage collector away.
	case owner.Kind == "Pod":
		found = objects(s.pods.get(namespace, owner.Name))
	case owner.Kind == "PersistentVolumeClaim":
		found = objects(s.claims.get(namespace, owner.Name))
	case owner.Kind == "PersistentVolume":
		found = objects(s.volumes.get("", owner.Name))
	default:
		return true
	}
	return len(found) > 0 && found[0].GetUID() == owner.UID
}

// abandoned reports whether a Listener was made for a pod or claim that is gone, so that a successor may have its name.
func (s *store) abandoned(l *v1alpha1.Listener) bool {
	holds := func(owner metav1.OwnerReference) bool {
		if pv := s.volumes.get("", owner.Name); owner.Kind == "PersistentVolume" && pv != nil && volume.IsListenerVolume(pv) && s.claimOf(pv) == nil {
			return false // It is released, and about to be deleted.
		}
		return s.ownerExists(l.Namespace, owner)
	}
	return len(l.OwnerReferences) > 0 && s.useOf(l) != useOngoing && !slices.ContainsFunc(l.OwnerReferences, holds)
}

// lifetimeReconciler deletes each Listener that was made for a volume, once the volume no longer needs it.
// The garbage collector then takes its Service and route.
type lifetimeReconciler struct{ reconciler }

func addLifetimeReconciler(mgr manager.Manager, shared reconciler) error {
	r, s := &lifetimeReconciler{shared}, shared.store
	wake := func(keys []string) []types.NamespacedName {
		return keysOf(slices.DeleteFunc(s.listenersByKeys(keys...), func(l *v1alpha1.Listener) bool {
			return !ownership.IsVolumesOwn(l) || s.useOf(l) == useOngoing
		})...)
	}
	_, err := r.addLoop(mgr, loop{"lifetime", r.reconcile, r.listenerAndPods},
		onlyWhen(s.listeners, ownersChanged, func(l *v1alpha1.Listener) []types.NamespacedName {
			return wake([]string{listenerKey(l.Namespace, l.Name)})
		}),
		onlyWhen(s.pods, podEndedOrRelabelled, func(p *corev1.Pod) []types.NamespacedName {
			return wake(append(podListenerKeys(p), podClaimListenerKeys(p)...))
		}),
		onlyWhen(s.claims, replaced, func(c *corev1.PersistentVolumeClaim) []types.NamespacedName {
			return wake([]string{listenerKey(c.Namespace, c.Name)})
		}),
		onlyWhen(s.volumes, replaced, func(pv *corev1.PersistentVolume) []types.NamespacedName {
			if !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil {
				return nil
			}
			return wake([]string{listenerKey(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)})
		}),
	)
	return err
}

func (r *lifetimeReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	l, err := fetch[v1alpha1.Listener](ctx, r, key.Namespace, key.Name)
	if l == nil || l.DeletionTimestamp != nil || !ownership.IsVolumesOwn(l) {
		return err
	}
	switch r.store.useOf(l) {
	case useOngoing:
		return nil
	case useOver:
		return r.remove(ctx, explain.KindListener, l, r.store.howPodEnded(l))
	case useLeft:
		return r.remove(ctx, explain.KindListener, l, "the volume that it was made for now joins another Listener by name, or only reads a group")
	}
	if ownership.IsStrayListener(l) {
		return r.expireStray(ctx, l)
	}
	exists := func(owner metav1.OwnerReference) bool { return r.store.ownerExists(l.Namespace, owner) }
	if !slices.ContainsFunc(l.OwnerReferences, ownership.IsAnchor) || slices.ContainsFunc(l.OwnerReferences, exists) {
		return nil // The Listener still has an owner, or the garbage collector will delete it.
	}
	if found, err := r.volumeExists(ctx, l); found || err != nil {
		lookAgain(ctx, unseenCheck)
		return err
	}
	return r.remove(ctx, explain.KindListener, l, fmt.Sprintf("the volume of pod %q that it was made for is gone", l.Annotations[v1alpha1.AnnotationPod]))
}

// howPodEnded says for the log what has become of the pod that a Listener was made for. kubelet reports a pod as
// finished also when it stops the pod because of its deletion.
func (s *store) howPodEnded(l *v1alpha1.Listener) string {
	name := l.Annotations[v1alpha1.AnnotationPod]
	if pod := s.pods.get(l.Namespace, name); pod == nil || pod.DeletionTimestamp != nil {
		return fmt.Sprintf("pod %q, which it was made for, was deleted", name)
	}
	return fmt.Sprintf("pod %q, which it was made for, has finished", name)
}

// volumeExists asks the API server whether the pod or claim that a Listener was made for still exists. The cache is not
// enough: a new leader's cache may have the Listener before it has the pod, and deleting the Listener then would take
// the address from a running pod.
func (r *reconciler) volumeExists(ctx context.Context, l *v1alpha1.Listener) (bool, error) {
	for kind, name := range map[string]string{"Pod": l.Annotations[v1alpha1.AnnotationPod], "PersistentVolumeClaim": l.Name} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := r.live.List(ctx, &list, client.InNamespace(l.Namespace), client.MatchingFields{"metadata.name": name}); err != nil {
			return false, fmt.Errorf("look for %s %q: %w", kind, name, err)
		}
		if len(list.Items) > 0 && ownership.BelongsTo(l, list.Items[0].UID) {
			return true, nil
		}
	}
	return false, nil
}

// expireStray deletes a Listener from a backup if nothing has come back for it.
func (r *lifetimeReconciler) expireStray(ctx context.Context, l *v1alpha1.Listener) error {
	if r.store.isMounted(l) || len(r.store.claimsOfListener(listenerKey(l.Namespace, l.Name))) > 0 {
		r.timers.reset(l.UID, "stray")
		return nil
	}
	if r.timers.lasted(ctx, l.UID, "stray", strayPatience) {
		return r.remove(ctx, explain.KindListener, l, "it had lost its owner, and no pod or claim came back for it within an hour")
	}
	if r.timers.lasted(ctx, l.UID, "stray", briefWait) {
		r.events.warn(ctx, l, explain.Broken(reasonUnclaimed, explain.Listener(l.Name),
			"it was made for a volume of pod %.253q, has lost its owner, and will be deleted with its Service unless that pod or its claim is back within an hour",
			l.Annotations[v1alpha1.AnnotationPod]).WithFix("to keep it, remove its annotation %s", v1alpha1.AnnotationMadeFor))
	}
	return nil
}

package lookup

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// StrayPatience is how long a Listener that was restored from a backup waits for its pod or claim before it is deleted.
// It cannot wait for ever: a Deployment's pods come back under new names and never use their old Listeners, and each of
// those may hold a load balancer.
const StrayPatience = time.Hour

// Use says whether the volume that a Listener was made for still needs it.
type Use int

// The answers of UseOf.
const (
	UseUnknown Use = iota // no pod or claim in the cache is the one that it was made for
	UseOngoing
	UseOver // the volume lives as long as its pod, and that pod has finished
	UseLeft // the volume no longer has a class, because its pod's overrides have changed
)

// UseOf looks for the pod or claim that a Listener was made for.
func (r *Lookup) UseOf(l *v1alpha1.Listener) Use {
	if pod := r.store.Pods.Get(l.Namespace, l.Annotations[v1alpha1.AnnotationPod]); pod != nil && ownership.BelongsTo(l, pod.UID) {
		if podstate.Finished(pod) {
			return UseOver
		}
		if hasLeftInlineListener(pod, l) {
			return UseLeft
		}
		return UseOngoing
	}
	claim := r.store.Claims.Get(l.Namespace, l.Name)
	if claim == nil || !ownership.BelongsTo(l, claim.UID) && !r.ownedByVolumeOf(l, claim) {
		return UseUnknown
	}
	if owner := metav1.GetControllerOf(claim); owner != nil && owner.Kind == "Pod" && len(r.store.PodsOfClaims(claim)) == 0 {
		if pod := r.store.Pods.Get(l.Namespace, owner.Name); pod != nil && pod.UID == owner.UID && podstate.Finished(pod) {
			return UseOver
		}
	}
	if pv := r.store.Volumes.Get("", claim.Spec.VolumeName); pv != nil && volume.IsListenerVolume(pv) && r.haveLeftClaimsListener(claim, pv, l) {
		return UseLeft
	}
	return UseOngoing
}

// A pod's override can move a volume from a Listener of its own to one that it joins by name, or to none if it only reads
// a group. The next two functions report that only once the pod has lost the label of its old Listener, which it keeps
// until the new one is usable.

func hasLeftInlineListener(pod *corev1.Pod, l *v1alpha1.Listener) bool {
	return !podstate.HasMountLabel(pod, l) && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if !volume.IsInline(v) || volume.InlineListenerName(pod.Name, v.Name) != l.Name {
			return false
		}
		attributes := volume.OwnAttributes(pod, v)
		_, name := volume.Target(attributes)
		return onlyReads(attributes) || joinsOther(pod, name, l)
	})
}

func (r *Lookup) haveLeftClaimsListener(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, l *v1alpha1.Listener) bool {
	pods := r.store.PodsBehind(claim)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podstate.HasMountLabel(pod, l) }) {
		return false
	}
	overrides := volume.OverridesOfClaim(claim, pods)
	_, name := overrides.Target(volume.Target(pv.Spec.CSI.VolumeAttributes))
	return onlyReads(overrides.Apply(volume.BoundAttributes(claim, pv.Spec.CSI.VolumeAttributes))) ||
		!slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !joinsOther(pod, name, l) })
}

// onlyReads reports whether a volume's attributes name a group, and neither a class nor a Listener.
func onlyReads(attributes map[string]string) bool {
	class, name := volume.Target(attributes)
	return class == "" && name == "" && volume.GroupOf(attributes) != ""
}

// joinsOther reports whether a pod has the mount label of the Listener with a name, and that is not l.
func joinsOther(pod *corev1.Pod, name string, l *v1alpha1.Listener) bool {
	name = volume.NameForPod(name, pod)
	return name != "" && name != l.Name && slices.Contains(podstate.MountedListeners(pod), v1alpha1.LabelValue(name))
}

func (r *Lookup) ownedByVolumeOf(l *v1alpha1.Listener, claim *corev1.PersistentVolumeClaim) bool {
	pv := r.store.Volumes.Get("", claim.Spec.VolumeName)
	return pv != nil && r.store.ClaimOf(pv) != nil && ownership.OwnedBy(l, pv.UID)
}

// OwnerExists reports whether the cache has a Listener's owner. One of a kind that we do not watch is taken to exist.
func (r *Lookup) OwnerExists(namespace string, owner metav1.OwnerReference) bool {
	var found []client.Object
	switch {
	case ownership.IsAnchor(owner):
		return false // The CSIDriver is an owner only to keep the garbage collector away.
	case owner.Kind == "Pod":
		found = store.Objects(r.store.Pods.Get(namespace, owner.Name))
	case owner.Kind == "PersistentVolumeClaim":
		found = store.Objects(r.store.Claims.Get(namespace, owner.Name))
	case owner.Kind == "PersistentVolume":
		found = store.Objects(r.store.Volumes.Get("", owner.Name))
	default:
		return true
	}
	return len(found) > 0 && found[0].GetUID() == owner.UID
}

// Abandoned reports whether a Listener was made for a pod or claim that is gone, so that a successor may have its name.
func (r *Lookup) Abandoned(l *v1alpha1.Listener) bool {
	holds := func(owner metav1.OwnerReference) bool {
		if pv := r.store.Volumes.Get("", owner.Name); owner.Kind == "PersistentVolume" && pv != nil && volume.IsListenerVolume(pv) && r.store.ClaimOf(pv) == nil {
			return false // It is released, and about to be deleted.
		}
		return r.OwnerExists(l.Namespace, owner)
	}
	return len(l.OwnerReferences) > 0 && r.UseOf(l) != UseOngoing && !slices.ContainsFunc(l.OwnerReferences, holds)
}

// VolumeExists asks the API server whether the pod or claim that a Listener was made for still exists. The cache is not
// enough: a new leader's cache may have the Listener before it has the pod, and deleting the Listener then would take
// the address from a running pod.
func (r *Lookup) VolumeExists(ctx context.Context, l *v1alpha1.Listener) (bool, error) {
	for kind, name := range map[string]string{"Pod": l.Annotations[v1alpha1.AnnotationPod], "PersistentVolumeClaim": l.Name} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := r.store.Live.List(ctx, &list, client.InNamespace(l.Namespace), client.MatchingFields{"metadata.name": name}); err != nil {
			return false, fmt.Errorf("look for %s %q: %w", kind, name, err)
		}
		if len(list.Items) > 0 && ownership.BelongsTo(l, list.Items[0].UID) {
			return true, nil
		}
	}
	return false, nil
}

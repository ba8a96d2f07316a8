package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// syncPin takes the next step for a volume's pin.
//
// A volume's node affinity can be set once and never changed, so releasing a pin means replacing the volume:
//
//  1. note on the volume when its Node was first missed, and wait; or note that its pod has left the class
//  2. make the claim an owner of the Listener, so that it outlives the volume
//  3. delete the volume, then free it of its finalizers
//  4. make it again, without affinity (provision does)
//  5. hand the Listener back to it, and pin it where the pod lands
//
// Each step can be seen in the objects, so a new leader can carry on from any of them.
func (r *claimReconciler) syncPin(ctx context.Context, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) error {
	overrides := r.store.overridesOf(claim)
	class := r.store.classOfClaim(claim, pv, overrides)
	node, pinned := r.store.pinnedNode(pv)
	noted, wasMissed := pv.Annotations[v1alpha1.AnnotationNodeGoneSince]
	since, unreadable := time.Parse(time.RFC3339Nano, noted)

	nodeIsGone := fmt.Sprintf("Node %q has been gone for longer than releasePinAfter", volume.PinnedNode(pv))

	switch {
	case pv.Annotations[v1alpha1.AnnotationPin] == volume.PinReleasing:
		return r.release(ctx, claim, pv, "the pod has moved to a class that does not pin it")
	case r.store.leavesPin(claim, pv):
		return r.patch(ctx, explain.KindPV, pv, fmt.Sprintf("its pod has moved to class %q, so its pin is to be released", class.Name), func() {
			metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationPin, volume.PinReleasing)
		})
	// The volume is already being deleted, so the release must be finished even if the Node is back.
	case wasMissed && pv.DeletionTimestamp != nil:
		return r.release(ctx, claim, pv, nodeIsGone)
	case pinned && node == nil && volume.Releasable(claim, pv, class, overrides):
		if unreadable != nil {
			return r.patch(ctx, explain.KindPV, pv, "the Node that it is pinned to is gone, so the wait for releasePinAfter begins", func() {
				metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationNodeGoneSince, time.Now().UTC().Format(time.RFC3339Nano))
			})
		}
		if wait := time.Until(since.Add(class.Spec.ReleasePinAfter.Duration)); wait > 0 {
			lookAgain(ctx, wait)
			return nil
		}
		return r.release(ctx, claim, pv, nodeIsGone)
	case wasMissed:
		return r.patch(ctx, explain.KindPV, pv, "its pin is no longer to be released", func() { delete(pv.Annotations, v1alpha1.AnnotationNodeGoneSince) })
	case pv.Spec.NodeAffinity == nil && class != nil && exposure.Pins(class):
		if landed := r.nodeOfPods(claim); r.store.nodes.get("", landed) != nil {
			reason := fmt.Sprintf("class %q pins it to node %s, where its pod runs", class.Name, landed)
			if err := r.patch(ctx, explain.KindPV, pv, reason, func() { r.store.pin(claim, pv, landed) }); err != nil {
				return err
			}
		}
	}
	return r.handOver(ctx, claim, claimOwner(claim), volumeOwner(pv))
}

// pin ties a claim's volume to a node. If a pod's override has chosen the class, the pin must not outlast that override.
func (s *store) pin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, node string) {
	pv.Spec.NodeAffinity = volume.Pin(node)
	if s.overridesOf(claim).ChangesTarget() {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationPin, volume.PinForPodOption)
	}
}

// leavesPin reports whether a volume's pin is to be released because its pod has moved to another class.
func (s *store) leavesPin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) bool {
	switch {
	case pv.Annotations[v1alpha1.AnnotationPin] == volume.PinReleasing:
		return true
	case volume.PinnedNode(pv) == "":
		return false
	}
	pods := s.podsBehind(claim)
	overrides := volume.OverridesOfClaim(claim, pods)
	return len(pods) > 0 && volume.LeavesPin(claim, pv, s.classOfClaim(claim, pv, overrides), overrides) &&
		volume.CheckSharing(claim, pv.Spec.CSI.VolumeAttributes, overrides, pods) == nil
}

// pinnedNodesOf returns the nodes that a Listener's volumes are pinned to. A pin that a pod's override has asked for
// counts only for the claim's own Listener, not for one that the claim names.
func (s *store) pinnedNodesOf(l *v1alpha1.Listener) []*corev1.Node {
	var nodes []*corev1.Node
	for _, pv := range s.volumes.by(byListener, listenerKey(l.Namespace, l.Name)) {
		node, _ := s.pinnedNode(pv)
		if claim := s.claimOf(pv); node != nil && claim != nil && (claim.Name == l.Name || pv.Annotations[v1alpha1.AnnotationPin] == "") {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// release takes the next of steps 2 and 3. why is the reason for the log and the Event.
func (r *claimReconciler) release(ctx context.Context, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, why string) error {
	if err := r.handOver(ctx, claim, volumeOwner(pv), volumeOwner(pv), claimOwner(claim)); err != nil {
		return err
	}
	if pv.DeletionTimestamp != nil {
		return r.patch(ctx, explain.KindPV, pv, "its finalizers would keep it from being replaced by one without the pin", func() {
			pv.Finalizers = slices.DeleteFunc(pv.Finalizers, func(f string) bool { return f == "kubernetes.io/pv-protection" || f == provisionerFinalizer })
		})
	}
	if err := r.remove(ctx, explain.KindPV, pv, "it is pinned, and "+why); err != nil {
		return err
	}
	pinsReleased.Inc()
	r.events.Eventf(claim, corev1.EventTypeNormal, reasonPinReleased, "%s, so the claim is freed from its node", why)
	return nil
}

// handOver replaces an owner of the claim's Listener with others. It does nothing to a Listener without that owner.
func (r *claimReconciler) handOver(ctx context.Context, claim *corev1.PersistentVolumeClaim, from metav1.OwnerReference, to ...metav1.OwnerReference) error {
	l, err := fetch[v1alpha1.Listener](ctx, r, claim.Namespace, claim.Name)
	if l == nil || !ownership.OwnedBy(l, from.UID) {
		return err
	}
	return r.patch(ctx, explain.KindListener, l, "its owners change so that it outlives the replacement of its pinned volume", func() {
		l.OwnerReferences = append(slices.DeleteFunc(l.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.UID == claim.UID || o.Kind == "PersistentVolume"
		}), to...)
	})
}

func claimOwner(claim *corev1.PersistentVolumeClaim) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID}
}

// checkPin explains a volume whose pinned Node is gone.
func (r *reconciler) checkPin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) *explain.Problem {
	if node, pinned := r.store.pinnedNode(pv); !pinned || node != nil {
		return nil
	}
	overrides := r.store.overridesOf(claim)
	return volume.PinnedNodeGone(claim, pv, r.store.classOfClaim(claim, pv, overrides), overrides)
}

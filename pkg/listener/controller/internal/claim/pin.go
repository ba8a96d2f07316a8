package claim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var pinsReleased = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "listener_csi_pins_released_total", Help: "Claims freed from a Node, because it was gone for releasePinAfter or their pod has left the class.",
})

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
func (r *reconciler) syncPin(ctx context.Context, result *loop.Result, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) error {
	overrides := r.store.OverridesOf(claim)
	class := r.store.ClassOfClaim(claim, pv, overrides)
	node, pinned := r.store.PinnedNode(pv)
	noted, wasMissed := pv.Annotations[v1alpha1.AnnotationNodeGoneSince]
	since, unreadable := time.Parse(time.RFC3339Nano, noted)

	nodeIsGone := fmt.Sprintf("Node %q has been gone for longer than releasePinAfter", volume.PinnedNode(pv))

	switch {
	case pv.Annotations[v1alpha1.AnnotationPin] == volume.PinReleasing:
		return r.release(ctx, result, claim, pv, "the pod has moved to a class that does not pin it")
	case r.lookup.LeavesPin(claim, pv):
		return r.write.Patch(ctx, result, pv, fmt.Sprintf("its pod has moved to class %q, so its pin is to be released", class.Name), func() {
			metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationPin, volume.PinReleasing)
		})
	// The volume is already being deleted, so the release must be finished even if the Node is back.
	case wasMissed && pv.DeletionTimestamp != nil:
		return r.release(ctx, result, claim, pv, nodeIsGone)
	case pinned && node == nil && volume.Releasable(claim, pv, class, overrides):
		if unreadable != nil {
			return r.write.Patch(ctx, result, pv, "the Node that it is pinned to is gone, so the wait for releasePinAfter begins", func() {
				metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationNodeGoneSince, time.Now().UTC().Format(time.RFC3339Nano))
			})
		}
		if wait := time.Until(since.Add(class.Spec.ReleasePinAfter.Duration)); wait > 0 {
			result.ComeBackIn(wait)
			return nil
		}
		return r.release(ctx, result, claim, pv, nodeIsGone)
	case wasMissed:
		return r.write.Patch(ctx, result, pv, "its pin is no longer to be released", func() { delete(pv.Annotations, v1alpha1.AnnotationNodeGoneSince) })
	case pv.Spec.NodeAffinity == nil && class != nil && exposure.Pins(class):
		if landed := r.nodeOfPods(claim); r.store.Nodes.Get("", landed) != nil {
			reason := fmt.Sprintf("class %q pins it to node %s, where its pod runs", class.Name, landed)
			if err := r.write.Patch(ctx, result, pv, reason, func() { r.pin(claim, pv, landed) }); err != nil {
				return err
			}
		}
	}
	return r.handOver(ctx, result, claim, ownership.ClaimReference(claim), ownership.VolumeReference(pv))
}

// pin ties a claim's volume to a node. If a pod's override has chosen the class, the pin must not outlast that override.
func (r *reconciler) pin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, node string) {
	pv.Spec.NodeAffinity = volume.Pin(node)
	if r.store.OverridesOf(claim).ChangesTarget() {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, v1alpha1.AnnotationPin, volume.PinForPodOption)
	}
}

// release takes the next of steps 2 and 3. why is the reason for the log and the Event.
func (r *reconciler) release(ctx context.Context, result *loop.Result, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, why string) error {
	if err := r.handOver(ctx, result, claim, ownership.VolumeReference(pv), ownership.VolumeReference(pv), ownership.ClaimReference(claim)); err != nil {
		return err
	}
	if pv.DeletionTimestamp != nil {
		return r.write.Patch(ctx, result, pv, "its finalizers would keep it from being replaced by one without the pin", func() {
			pv.Finalizers = slices.DeleteFunc(pv.Finalizers, func(f string) bool { return f == "kubernetes.io/pv-protection" || f == provisionerFinalizer })
		})
	}
	if err := r.write.Remove(ctx, result, pv, "it is pinned, and "+why); err != nil {
		return err
	}
	pinsReleased.Inc()
	r.events.Eventf(claim, corev1.EventTypeNormal, "PinReleased", "%s, so the claim is freed from its node", why)
	return nil
}

// handOver replaces an owner of the claim's Listener with others. It does nothing to a Listener without that owner.
func (r *reconciler) handOver(ctx context.Context, result *loop.Result, claim *corev1.PersistentVolumeClaim, from metav1.OwnerReference, to ...metav1.OwnerReference) error {
	l, err := r.store.Listeners.Fetch(ctx, claim.Namespace, claim.Name)
	if l == nil || !ownership.OwnedBy(l, from.UID) {
		return err
	}
	return r.write.Patch(ctx, result, l, "its owners change so that it outlives the replacement of its pinned volume", func() {
		l.OwnerReferences = append(slices.DeleteFunc(l.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.UID == claim.UID || o.Kind == "PersistentVolume"
		}), to...)
	})
}

package claim

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// provisionerFinalizer is on the volumes that Stackable made. Only their provisioner removes it, and that is now us.
const provisionerFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"

func isEnding(pv *corev1.PersistentVolume) bool {
	return volume.IsListenerVolume(pv) && (pv.DeletionTimestamp != nil || volume.Reclaimable(pv))
}

// reclaim deletes a volume whose claim is gone. The package lifetime then deletes its Listener.
func (r *reconciler) reclaim(ctx context.Context, result *loop.Result, key loop.Key) error {
	pv, err := r.store.Volumes.Fetch(ctx, "", key.Name)
	switch {
	case pv == nil || !volume.IsListenerVolume(pv):
		return err
	case pv.DeletionTimestamp == nil && volume.Reclaimable(pv):
		claim := ptr.Deref(pv.Spec.ClaimRef, corev1.ObjectReference{})
		return r.write.Remove(ctx, result, pv, fmt.Sprintf("its claim %s/%s is gone", claim.Namespace, claim.Name))
	case pv.DeletionTimestamp != nil && slices.Contains(pv.Finalizers, provisionerFinalizer):
		return r.write.Patch(ctx, result, pv, "it is being deleted, and waits for its provisioner's finalizer", func() {
			controllerutil.RemoveFinalizer(pv, provisionerFinalizer)
		})
	}
	return nil
}

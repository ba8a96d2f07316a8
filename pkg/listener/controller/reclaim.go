package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
)

// provisionerFinalizer is on the volumes that Stackable made. Only their provisioner removes it, and that is now us.
const provisionerFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"

// addReclaimReconciler deletes volumes whose claim is gone. The lifetime reconciler then deletes their Listeners.
func addReclaimReconciler(mgr manager.Manager, r reconciler) error {
	eventRecipients := func(key types.NamespacedName) []client.Object { return objects(r.store.volumes.get("", key.Name)) }
	_, err := r.addLoop(mgr, loop{"reclaim", r.reclaim, eventRecipients},
		on(r.store, r.store.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName {
			if !volume.IsListenerVolume(pv) || pv.DeletionTimestamp == nil && !volume.Reclaimable(pv) {
				return nil
			}
			return keysOf(pv)
		}))
	return err
}

func (r *reconciler) reclaim(ctx context.Context, key types.NamespacedName) error {
	pv, err := fetch[corev1.PersistentVolume](ctx, r, "", key.Name)
	switch {
	case pv == nil || !volume.IsListenerVolume(pv):
		return err
	case pv.DeletionTimestamp == nil && volume.Reclaimable(pv):
		claim := ptr.Deref(pv.Spec.ClaimRef, corev1.ObjectReference{})
		return r.remove(ctx, explain.KindPV, pv, fmt.Sprintf("its claim %s/%s is gone", claim.Namespace, claim.Name))
	case pv.DeletionTimestamp != nil && slices.Contains(pv.Finalizers, provisionerFinalizer):
		return r.patch(ctx, explain.KindPV, pv, "it is being deleted, and waits for its provisioner's finalizer", func() {
			controllerutil.RemoveFinalizer(pv, provisionerFinalizer)
		})
	}
	return nil
}

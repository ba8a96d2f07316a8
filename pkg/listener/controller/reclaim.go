package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/pkg/listener"
)

// provisionerFinalizer is on the volumes that Stackable made. Only their provisioner removes it, and that is now us.
const provisionerFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"

// addReclaimReconciler deletes volumes whose claim is gone. The garbage collector then takes Listener and Service.
func addReclaimReconciler(mgr manager.Manager, r reconciler) error {
	_, err := addController(mgr, "reclaim", r.reclaim,
		on(r.store, r.store.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName {
			if !isListenerVolume(pv) {
				return nil
			}
			return keysOf(pv)
		}))
	return err
}

func (r *reconciler) reclaim(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	pv, err := fetch[corev1.PersistentVolume](ctx, r, "", key.Name)
	switch {
	case pv == nil || !isListenerVolume(pv):
		return 0, err
	case pv.DeletionTimestamp == nil && listener.Reclaimable(pv):
		return 0, remove(ctx, r, pv)
	case pv.DeletionTimestamp != nil && slices.Contains(pv.Finalizers, provisionerFinalizer):
		return 0, r.patchVolume(ctx, pv, func() { controllerutil.RemoveFinalizer(pv, provisionerFinalizer) })
	}
	return 0, nil
}

// patchVolume writes what change does to pv, provided that nobody has written it meanwhile.
func (r *reconciler) patchVolume(ctx context.Context, pv *corev1.PersistentVolume, change func()) error {
	before := pv.DeepCopy()
	if change(); equality.Semantic.DeepEqual(before, pv) {
		return nil
	}
	if err := r.Patch(ctx, pv, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("patch PersistentVolume %q: %w", pv.Name, err)
	}
	return nil
}

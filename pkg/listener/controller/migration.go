package controller

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
)

// This file replaces the number slices of storage format 2, which sharedport describes, by a ledger and the slices of pods.

func (r *sliceReconciler) addMigration(mgr manager.Manager) error {
	s := r.store
	slice := func(key types.NamespacedName) []client.Object { return objects(s.slices.get(key.Namespace, key.Name)) }
	_, err := r.addLoop(mgr, loop{"migration", r.migrate, slice},
		on(s, s.slices, func(slice *discoveryv1.EndpointSlice) []types.NamespacedName {
			if _, old := sharedport.ReadNumberSlice(slice); !old {
				return nil
			}
			return keysOf(slice)
		}))
	return err
}

// migrate deletes a number slice only once its pods have slices of their own, so that no request fails. If those cannot be
// written, it stays for as long as each of its IPs is still that of one of the number's pods.
func (r *sliceReconciler) migrate(ctx context.Context, key types.NamespacedName) error {
	old := r.store.slices.get(key.Namespace, key.Name)
	if old == nil {
		return nil
	}
	a, isNumberSlice := sharedport.ReadNumberSlice(old)
	if !isNumberSlice {
		return nil
	}
	err, misleads := r.importNumber(ctx, old.Namespace, a), false
	for _, endpoint := range old.Endpoints {
		wanted := r.store.slicesOf(types.NamespacedName{Namespace: old.Namespace, Name: ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name})
		if i := slices.IndexFunc(wanted, func(want *discoveryv1.EndpointSlice) bool { return sharedport.Replaces(want, a, endpoint) }); i >= 0 {
			err = cmp.Or(r.writeSlice(ctx, wanted[i]), err)
		} else {
			misleads = true
		}
	}
	if problem, _ := asProblem(err); err != nil && (!misleads || problem == nil) {
		return err
	}
	return r.remove(ctx, sharedport.KindSlice, old, "each pod now has an EndpointSlice of its own, and a ConfigMap records the numbers")
}

func (r *sliceReconciler) importNumber(ctx context.Context, namespace string, a sharedport.Assignment) error {
	name, _ := sharedport.PoolOf(a.Balancer)
	defer r.lockPool(poolKey(namespace, name))()
	pool := r.store.emptyPool(name)
	ledger, err := r.loadPool(ctx, namespace, pool)
	if err != nil {
		return err
	}
	pool.Import(a, metav1.Now())
	return r.savePool(ctx, pool, ledger, "the numbers were recorded in EndpointSlices")
}

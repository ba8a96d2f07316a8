package sharedlb

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
)

// This file replaces the number slices of storage format 2, which sharedport describes, by a ledger and the slices of pods.

func isNumberSlice(slice *discoveryv1.EndpointSlice) bool {
	_, is := sharedport.ReadNumberSlice(slice)
	return is
}

// migrate deletes a number slice only once its pods have slices of their own, so that no request fails. If those cannot be
// written, it stays for as long as each of its IPs is still that of one of the number's pods.
func (r *sliceReconciler) migrate(ctx context.Context, result *loop.Result, key loop.Key) error {
	old := r.store.Slices.Get(key.Namespace, key.Name)
	if old == nil {
		return nil
	}
	a, isOld := sharedport.ReadNumberSlice(old)
	if !isOld {
		return nil
	}
	err, misleads := r.importNumber(ctx, result, old.Namespace, a), false
	for _, endpoint := range old.Endpoints {
		wanted := r.slicesOf(loop.Key{Namespace: old.Namespace, Name: ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name})
		if i := slices.IndexFunc(wanted, func(want *discoveryv1.EndpointSlice) bool { return sharedport.Replaces(want, a, endpoint) }); i >= 0 {
			err = cmp.Or(r.writeSlice(ctx, result, wanted[i]), err)
		} else {
			misleads = true
		}
	}
	if problem, _ := write.AsProblem(err); err != nil && (!misleads || problem == nil) {
		return err
	}
	return r.write.Remove(ctx, result, old, "each pod now has an EndpointSlice of its own, and a ConfigMap records the numbers")
}

func (r *sliceReconciler) importNumber(ctx context.Context, result *loop.Result, namespace string, a sharedport.Assignment) error {
	name, _ := sharedport.PoolOf(a.Balancer)
	defer r.pools.Lock(store.PoolKey(namespace, name))()
	pool := r.pools.empty(name)
	ledger, err := r.pools.load(ctx, namespace, pool)
	if err != nil {
		return err
	}
	pool.Import(a, metav1.Now())
	return r.pools.save(ctx, result, pool, ledger, "the numbers were recorded in EndpointSlices")
}

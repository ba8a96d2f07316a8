package controller

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// poolReconciler frees the numbers that no Listener has any more, and deletes the shared load balancers that carry none. Its
// keys are a namespace and the name of a pool.
type poolReconciler struct {
	reconciler

	grace time.Duration // how long a load balancer outlives its last Listener
	used  sync.Map      // the UIDs of the load balancers that have carried a number
}

func addBalancerReconciler(mgr manager.Manager, shared reconciler, grace time.Duration) error {
	r, s := &poolReconciler{reconciler: shared, grace: grace}, shared.store
	pool := func(namespace, name string) []types.NamespacedName {
		if name == "" {
			return nil
		}
		return []types.NamespacedName{{Namespace: namespace, Name: name}}
	}
	balancers := func(key types.NamespacedName) []client.Object { return objects(s.services.by(byPool, key.String())...) }
	_, err := r.addLoop(mgr, loop{"balancer", r.reconcile, balancers},
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			return pool(o.Namespace, o.Labels[v1alpha1.LabelSharedByClass])
		}),
		on(s, s.configMaps, func(o *corev1.ConfigMap) []types.NamespacedName { return pool(o.Namespace, sharedport.PoolOfLedger(o)) }),
		onlyWhen(s.listeners, sharedPortsChanged, func(l *v1alpha1.Listener) []types.NamespacedName {
			var keys []types.NamespacedName
			for _, key := range listenerPoolKeys(l) {
				if name := strings.TrimPrefix(key, l.Namespace+"/"); s.configMaps.get(l.Namespace, sharedport.LedgerName(name)) != nil || l.Status.SharedLoadBalancer != nil {
					keys = append(keys, pool(l.Namespace, name)...)
				}
			}
			return keys
		}),
	)
	return errors.Join(err, s.services.onDelete(func(o *corev1.Service) { r.used.Delete(o.UID) }))
}

func (r *poolReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	defer r.lockPool(key.String())()
	pool := r.store.emptyPool(key.Name)
	ledger, err := r.loadPool(ctx, key.Namespace, pool)
	if err != nil {
		return err
	}
	lookAgain(ctx, pool.NextExpiry(metav1.Now()))
	err = r.savePool(ctx, pool, ledger, "a number has been freed or has expired, or the ConfigMap lacked one that is published")
	for _, balancer := range r.store.services.by(byPool, key.String()) {
		err = cmp.Or(r.removeIfUnused(ctx, pool, balancer), err)
	}
	return err
}

func (r *poolReconciler) removeIfUnused(ctx context.Context, pool *sharedport.Pool, balancer *corev1.Service) error {
	if pool.Carries(balancer.Name) {
		r.used.Store(balancer.UID, struct{}{})
		r.timers.reset(balancer.UID, "unused")
		return nil
	}
	grace, reason := r.grace, "no Listener has had a port on this shared load balancer for "+r.grace.String()
	// We make a load balancer only for a number, so one that has appeared without any while we led comes from a backup.
	if _, used := r.used.Load(balancer.UID); !used && !r.leader.beganAfter(balancer.CreationTimestamp.Time) {
		grace, reason = strayPatience, "this shared load balancer came from a backup, and no Listener came back for it within an hour"
	}
	if balancer.DeletionTimestamp != nil || !r.timers.lasted(ctx, balancer.UID, "unused", grace) {
		return nil
	}
	return r.remove(ctx, explain.KindService, balancer, reason)
}

package sharedlb

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// poolReconciler frees the numbers that no Listener has any more, and deletes the shared load balancers that carry none. Its
// keys are a namespace and the name of a pool.
type poolReconciler struct {
	store  *store.Store
	write  *write.Writer
	pools  *Pools
	leader *loop.Leader
	timers loop.Timers
	grace  time.Duration

	used sync.Map // the UIDs of the load balancers that have carried a number
}

func (r *poolReconciler) spec() loop.Spec {
	s := r.store
	pool := func(namespace, name string) []loop.Key {
		if name == "" {
			return nil
		}
		return []loop.Key{{Namespace: namespace, Name: name}}
	}
	balancers := func(key loop.Key) []client.Object { return store.Objects(s.Services.By(store.ByPool, key.String())...) }
	return loop.Spec{Name: "balancer", Reconcile: r.reconcile, Concerned: balancers, Triggers: []loop.Trigger{
		loop.On(s.Services, func(o *corev1.Service) []loop.Key {
			return pool(o.Namespace, o.Labels[v1alpha1.LabelSharedByClass])
		}),
		loop.On(s.ConfigMaps, func(o *corev1.ConfigMap) []loop.Key { return pool(o.Namespace, sharedport.PoolOfLedger(o)) }),
		loop.OnlyWhen(s.Listeners, sharedPortsChanged, func(l *v1alpha1.Listener) []loop.Key {
			var keys []loop.Key
			for _, key := range store.ListenerPoolKeys(l) {
				if name := strings.TrimPrefix(key, l.Namespace+"/"); s.ConfigMaps.Get(l.Namespace, sharedport.LedgerName(name)) != nil || l.Status.SharedLoadBalancer != nil {
					keys = append(keys, pool(l.Namespace, name)...)
				}
			}
			return keys
		}),
	}}
}

func (r *poolReconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	defer r.pools.Lock(key.String())()
	pool := r.pools.empty(key.Name)
	ledger, err := r.pools.load(ctx, key.Namespace, pool)
	if err != nil {
		return err
	}
	result.ComeBackIn(pool.NextExpiry(metav1.Now()))
	err = r.pools.save(ctx, result, pool, ledger, "a number has been freed or has expired, or the ConfigMap lacked one that is published")
	for _, balancer := range r.store.Services.By(store.ByPool, key.String()) {
		err = cmp.Or(r.removeIfUnused(ctx, result, pool, balancer), err)
	}
	return err
}

func (r *poolReconciler) removeIfUnused(ctx context.Context, result *loop.Result, pool *sharedport.Pool, balancer *corev1.Service) error {
	if pool.Carries(balancer.Name) {
		r.used.Store(balancer.UID, struct{}{})
		r.timers.Reset(balancer.UID, "unused")
		return nil
	}
	grace, reason := r.grace, "no Listener has had a port on this shared load balancer for "+r.grace.String()
	// We make a load balancer only for a number, so one that has appeared without any while we led comes from a backup.
	if _, used := r.used.Load(balancer.UID); !used && !r.leader.BeganAfter(balancer.CreationTimestamp.Time) {
		grace, reason = lookup.StrayPatience, "this shared load balancer came from a backup, and no Listener came back for it within an hour"
	}
	if balancer.DeletionTimestamp != nil || !r.timers.Lasted(result, balancer.UID, "unused", grace) {
		return nil
	}
	return r.write.Remove(ctx, result, balancer, reason)
}

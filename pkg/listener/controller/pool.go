package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file reads and writes the state of a pool. A pool is the Listeners of one namespace and class, which share load
// balancers and a range of port numbers. The package sharedport describes it.

// byPool is the index of Listeners and shared load balancers by poolKey.
const byPool = "pool"

func poolKey(namespace, pool string) string { return namespace + "/" + pool }

func balancerPoolKey(namespace, balancer string) string {
	pool, _ := sharedport.PoolOf(balancer)
	return poolKey(namespace, pool)
}

// listenerPoolKeys returns the pool that a Listener's class would have, and the one whose numbers it publishes.
func listenerPoolKeys(l *v1alpha1.Listener) []string {
	keys := []string{poolKey(l.Namespace, sharedport.PoolName(exposure.ClassName(l)))}
	if shared := l.Status.SharedLoadBalancer; shared != nil {
		keys = append(keys, balancerPoolKey(l.Namespace, shared.ServiceName))
	}
	return keys
}

// lockPool lets one worker at a time change a pool. The API server is what keeps two Listeners from getting the same
// number. Without the lock, though, a burst of Listeners would all try the same one, and all but one would fail.
func (r *reconciler) lockPool(key string) (unlock func()) {
	r.poolLocks.LockKey(key)
	return func() { _ = r.poolLocks.UnlockKey(key) } // A hashed KeyMutex returns no error.
}

// emptyPool returns the pool with a name, without anything that is in it. It has no range if its class is gone.
func (s *store) emptyPool(name string) *sharedport.Pool {
	for _, class := range s.classes.all() {
		if pool := exposure.PoolOf(class); pool != nil && pool.Name == name {
			return pool
		}
	}
	return &sharedport.Pool{Name: name, Last: -1}
}

// loadPool fills an empty pool. It returns the pool's ledger, which has no UID if it does not exist. The pool must be locked.
func (r *reconciler) loadPool(ctx context.Context, namespace string, pool *sharedport.Pool) (*corev1.ConfigMap, error) {
	ledger, err := fetch[corev1.ConfigMap](ctx, r, namespace, sharedport.LedgerName(pool.Name))
	if ledger == nil || sharedport.PoolOfLedger(ledger) == "" || r.deletions.has(ledger.UID) {
		ledger = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	}
	key := poolKey(namespace, pool.Name)
	pool.Open = map[string][]sharedport.Opening{}
	for _, balancer := range r.store.services.by(byPool, key) {
		pool.Open[balancer.Name] = sharedport.OpeningsOf(balancer)
	}
	pool.Load(ledger.Data, r.store.listeners.by(byPool, key), metav1.Now())
	return ledger, err
}

// savePool writes a pool into the ledger that loadPool has returned. It fails if somebody has written that meanwhile.
func (r *reconciler) savePool(ctx context.Context, pool *sharedport.Pool, ledger *corev1.ConfigMap, reason string) error {
	want := ledger.DeepCopy()
	pool.Store(want)
	switch exists, needed := ledger.UID != "", len(want.Data) > 0; {
	case exists && needed:
		return r.patch(ctx, explain.KindConfigMap, ledger, reason, func() { *ledger = *want })
	case exists:
		return r.remove(ctx, explain.KindConfigMap, ledger, "no number of its shared load balancers is held or reserved")
	case needed:
		return r.create(ctx, explain.KindConfigMap, want, reason)
	}
	return nil
}

// listenersOfBalancer returns the Listeners that use or wait for the shared load balancer with a Service's name.
func (s *store) listenersOfBalancer(service *corev1.Service) []*v1alpha1.Listener {
	if pool, _ := sharedport.PoolOf(service.Name); pool == "" {
		return nil
	}
	return slices.DeleteFunc(s.listeners.by(byPool, balancerPoolKey(service.Namespace, service.Name)), func(l *v1alpha1.Listener) bool {
		return l.Status.SharedLoadBalancer != nil && l.Status.SharedLoadBalancer.ServiceName != service.Name
	})
}

// listenersWithoutPorts returns the Listeners that wait for a number in the pool of a ledger.
func (s *store) listenersWithoutPorts(ledger *corev1.ConfigMap) []types.NamespacedName {
	return keysOf(slices.DeleteFunc(s.listeners.by(byPool, poolKey(ledger.Namespace, sharedport.PoolOfLedger(ledger))), func(l *v1alpha1.Listener) bool {
		return reasonOf(l.Status.Conditions) != v1alpha1.ReasonSharedPortUnavailable
	})...)
}

// sharedPortsChanged counts what decides which numbers a Listener has, and asks for.
func sharedPortsChanged(before, after *v1alpha1.Listener) bool {
	return specChanged(before, after) || !equality.Semantic.DeepEqual(before.Status.SharedLoadBalancer, after.Status.SharedLoadBalancer)
}

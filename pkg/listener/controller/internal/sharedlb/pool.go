package sharedlb

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Pools reads and writes the state of pools.
type Pools struct {
	store *store.Store
	write *write.Writer
	locks keymutex.KeyMutex
}

// NewPools returns Pools. There must be only one, because it holds the locks.
func NewPools(s *store.Store, w *write.Writer) *Pools {
	return &Pools{store: s, write: w, locks: keymutex.NewHashed(256)}
}

// Lock lets one worker at a time change the pool with a key. The API server is what keeps two Listeners from getting the
// same number. Without the lock, though, a burst of Listeners would all try the same one, and all but one would fail.
func (p *Pools) Lock(key string) (unlock func()) {
	p.locks.LockKey(key)
	return func() { _ = p.locks.UnlockKey(key) } // A hashed KeyMutex returns no error.
}

// empty returns the pool with a name, without anything that is in it. It has no range if its class is gone.
func (p *Pools) empty(name string) *sharedport.Pool {
	for _, class := range p.store.Classes.All() {
		if pool := exposure.PoolOf(class); pool != nil && pool.Name == name {
			return pool
		}
	}
	return &sharedport.Pool{Name: name, Last: -1}
}

// load fills an empty pool. It returns the pool's ledger, which has no UID if it does not exist. The pool must be locked.
func (p *Pools) load(ctx context.Context, namespace string, pool *sharedport.Pool) (*corev1.ConfigMap, error) {
	ledger, err := p.store.ConfigMaps.Fetch(ctx, namespace, sharedport.LedgerName(pool.Name))
	if ledger == nil || sharedport.PoolOfLedger(ledger) == "" || p.write.HasDeleted(ledger.UID) {
		ledger = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	}
	key := store.PoolKey(namespace, pool.Name)
	pool.Open = map[string][]sharedport.Opening{}
	for _, balancer := range p.store.Services.By(store.ByPool, key) {
		pool.Open[balancer.Name] = sharedport.OpeningsOf(balancer)
	}
	pool.Load(ledger.Data, p.store.Listeners.By(store.ByPool, key), metav1.Now())
	return ledger, err
}

// save writes a pool into the ledger that load has returned. It fails if somebody has written that meanwhile.
func (p *Pools) save(ctx context.Context, result *loop.Result, pool *sharedport.Pool, ledger *corev1.ConfigMap, reason string) error {
	want := ledger.DeepCopy()
	pool.Store(want)
	switch exists, needed := ledger.UID != "", len(want.Data) > 0; {
	case exists && needed:
		return p.write.Patch(ctx, result, ledger, reason, func() { *ledger = *want })
	case exists:
		return p.write.RemoveVersion(ctx, result, ledger, "no number of its shared load balancers is held or reserved")
	case needed:
		return p.write.Create(ctx, result, want, reason)
	}
	return nil
}

// sharedPortsChanged counts what decides which numbers a Listener has, and asks for.
func sharedPortsChanged(before, after *v1alpha1.Listener) bool {
	return store.SpecChanged(before, after) || !equality.Semantic.DeepEqual(before.Status.SharedLoadBalancer, after.Status.SharedLoadBalancer)
}

// AssignPorts makes sure that the pool's ledger records each number of a Listener, and tells e which those are. entries
// are what its running pods have been told.
func (p *Pools) AssignPorts(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, entries []v1alpha1.PodListener, warnings *explain.Warnings) (*explain.Problem, error) {
	pool := e.Pool()
	key := store.PoolKey(l.Namespace, pool.Name)
	defer p.Lock(key)()
	ledger, err := p.load(ctx, l.Namespace, pool)
	if err != nil {
		return nil, err
	}
	pool.Hint(p.store.Listeners.By(store.ByPool, key), l, entries)
	wanted, shortage := e.Assign(pool)
	pool.Hold(l.Name, wanted, metav1.Now())
	var numbers []string
	for _, a := range wanted {
		numbers = append(numbers, fmt.Sprintf("%s=%d on %s", a.Name, a.Number, a.Balancer))
	}
	err = p.save(ctx, result, pool, ledger, fmt.Sprintf("%s has the numbers: %s", exposure.ListenerAndClass(l), explain.List(numbers)))
	refusal, passing := write.AsProblem(err)
	if refusal != nil && apierrors.IsAlreadyExists(err) { // The cache would show the ConfigMap by now if it were ours.
		refusal = exposure.LedgerTaken(pool)
	}
	if err == nil {
		e.UseAssignments(wanted)
		return shortage, nil
	}
	// A number that is published needs no ledger to stay the Listener's.
	published := pool.Published(wanted)
	e.UseAssignments(published)
	if len(published) == len(wanted) {
		warnings.Add(refusal)
		refusal = nil
	}
	return cmp.Or(shortage, refusal), passing
}

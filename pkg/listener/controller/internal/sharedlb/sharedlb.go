// Package sharedlb keeps the shared load balancers: their numbers, their Services, and the EndpointSlices that lead to pods.
//
// A pool is the Listeners of one namespace and class, which share load balancers and a range of port numbers. Its ledger is
// the ConfigMap that says who has which number, and who had it last. The package sharedport makes the decisions.
package sharedlb

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// Add adds the loops that work without a Listener's reconcile. grace is how long a shared load balancer outlives its last
// Listener, so that a pod which restarts keeps its address.
func Add(runner *loop.Runner, pools *Pools, grace time.Duration) error {
	s, w := pools.store, pools.write
	unused := &poolReconciler{store: s, write: w, pools: pools, leader: runner.Leader, timers: runner.NewTimers(), grace: grace}
	if err := s.Services.OnDelete(func(o *corev1.Service) { unused.used.Delete(o.UID) }); err != nil {
		return err
	}
	r := &sliceReconciler{store: s, write: w, pools: pools}
	return runner.Add(
		unused.spec(),
		loop.Spec{Name: "slices", Reconcile: r.reconcile, Concerned: s.Pods.Find, Triggers: r.triggers()},
		loop.Spec{Name: "migration", Reconcile: r.migrate, Concerned: s.Slices.Find, Triggers: []loop.Trigger{loop.OnEach(s.Slices, isNumberSlice)}},
	)
}

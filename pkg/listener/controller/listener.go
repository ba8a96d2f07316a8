package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listenerReconciler gives each Listener its Service, its route and its status.
type listenerReconciler struct {
	reconciler

	optional  *optionalAPIs
	conflicts conflicts
}

func addListenerReconciler(ctx context.Context, mgr manager.Manager, shared reconciler) error {
	r, s := &listenerReconciler{reconciler: shared, conflicts: conflicts{keymutex.NewHashed(256), utilcache.NewExpiring()}}, shared.store
	wake := func(keys ...string) []types.NamespacedName { return keysOf(s.listenersByKeys(keys...)...) }
	running, err := r.addLoop(mgr, loop{"listener", r.reconcile, r.listenerAndPods},
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName {
			keys := keysOf(l)
			for _, stake := range exposure.StakesOf(l, l.Status) {
				// Wake the other Listeners that publish this endpoint, so that they update their warning about the
				// conflict. If there are many, each has the warning already, and waking them all would take quadratic
				// time.
				if rivals := s.listeners.by(byEndpoint, stake.Key); stake.IsEndpoint() && len(rivals) <= 20 {
					keys = append(keys, keysOf(rivals...)...)
				}
			}
			return keys
		}),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName {
			return keysOf(append(s.listeners.by(byClass, c.Name), s.listeners.by(byLastClass, c.Name)...)...)
		}),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName {
			keys := wake(listenerKey(o.Namespace, o.Name))
			if len(keys) == 0 && ownership.IsStrayChild(o) {
				return keysOf(o)
			}
			return keys
		}),
		on(s, s.services, func(o *corev1.Service) []types.NamespacedName { return keysOf(s.listenersOfBalancer(o)...) }),
		on(s, s.configMaps, s.listenersWithoutPorts),
		on(s, s.pods, func(p *corev1.Pod) []types.NamespacedName { return wake(podListenerKeys(p)...) }),
		on(s, s.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName { return wake(volumeListenerKeys(pv)...) }),
		on(s, s.nodes, func(n *corev1.Node) []types.NamespacedName {
			var keys []string
			for _, pod := range s.pods.by(byNode, v1alpha1.LabelValue(n.Name)) {
				keys = append(keys, podListenerKeys(pod)...)
			}
			for _, pv := range s.volumes.by(byNode, v1alpha1.LabelValue(n.Name)) {
				keys = append(keys, volumeListenerKeys(pv)...)
			}
			return wake(keys...)
		}),
	)
	if err != nil {
		return err
	}
	r.optional, err = newOptionalAPIs(ctx, mgr, s, running)
	return err
}

// outcome is what a reconcile has found out about a Listener so far.
type outcome struct {
	exposure *exposure.Exposure // nil if the class cannot expose the Listener
	status   v1alpha1.ListenerStatus
	problem  *explain.Problem
	closeFor *explain.Problem // set if the problem calls for closing the Listener
	warnings warningList
	// unfinished means that a write has failed, so that the status says nothing new and is not to be written.
	unfinished bool
}

func (r *listenerReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	l, err := fetch[v1alpha1.Listener](ctx, r, key.Namespace, key.Name)
	switch {
	case err != nil:
		return err
	case l == nil:
		r.warnOfStrayService(ctx, key)
		return nil
	}
	o := &outcome{status: *l.Status.DeepCopy(), problem: explain.FromListener(l), unfinished: true}
	if l.DeletionTimestamp == nil {
		err = r.sync(ctx, l, o)
	}
	if isPassing(err) && o.unfinished {
		return err // The next try is a moment away, and is no reason to close the Listener.
	}
	defer r.settleConflicts(ctx, l, o)()
	if failure := r.restrict(ctx, l, o); failure != nil || o.unfinished {
		return cmp.Or(failure, err)
	}
	return cmp.Or(r.publish(ctx, l, o), err)
}

// sync writes a Listener's Service and route. After an error, the outcome stays unfinished, unless the Service is gone and
// the addresses in the current status must be withdrawn.
func (r *listenerReconciler) sync(ctx context.Context, l *v1alpha1.Listener, o *outcome) error {
	e, problem := r.expose(l)
	if problem == nil {
		var err error
		if problem, err = r.prepareMove(ctx, l, e); err != nil {
			return err
		}
	}
	if problem != nil {
		o.status, o.problem, o.unfinished = exposure.StalledStatus(l, problem, metav1.Now()), problem, false
		return nil
	}
	o.warnings.add(e.UnmatchedOverride())
	service, problem, err := r.syncPortsAndService(ctx, l, e, &o.warnings)
	if err != nil {
		if service == nil && len(l.Status.IngressAddresses) > 0 {
			problem = explain.Waiting(v1alpha1.ReasonWaitingForService, explain.Service(v1alpha1.ServiceName(l.Name)), "the Service is gone, and is being made anew").
				WithFix("if this lasts, read the controller's log")
			o.status, o.problem = e.Status(exposure.Observed{}, problem, metav1.Now())
			o.unfinished = false
		}
		return err
	}
	observed := r.store.observe(l, e, service)
	balancerProblem, err := r.syncBalancer(ctx, l, e, &observed, &o.warnings)
	if err != nil {
		return err
	}
	routeProblem, err := r.syncRoute(ctx, l, e, &observed, &o.warnings)
	if err != nil {
		return err
	}
	r.observeDNS(ctx, l, e, &observed)
	o.status, o.problem = e.Status(observed, cmp.Or(problem, balancerProblem, routeProblem), metav1.Now())
	o.exposure, o.unfinished = e, false
	return nil
}

// publish writes an outcome into the Listener's status and Events.
func (r *listenerReconciler) publish(ctx context.Context, l *v1alpha1.Listener, o *outcome) error {
	exposure.SetProblem(&o.status, l, o.problem, metav1.Now())
	r.setMounted(ctx, l, &o.status)
	o.status.Warnings = nil
	for _, warning := range append(o.warnings, r.store.listenerWarnings(l, o.status)...) {
		o.status.Warnings = append(o.status.Warnings, warning.AsWarning())
		r.events.warn(ctx, l, warning)
	}
	r.events.report(ctx, l, o.problem)
	if err := r.writeStatus(ctx, l, o.status); err != nil {
		return err
	}
	return r.notePortsForBackups(ctx, l)
}

func (r *reconciler) listenerAndPods(key types.NamespacedName) []client.Object {
	l := r.store.listeners.get(key.Namespace, key.Name)
	if l == nil {
		return nil
	}
	return append(objects(r.store.podsOfListeners(l)...), l)
}

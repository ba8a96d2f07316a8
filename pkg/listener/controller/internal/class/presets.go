package class

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// replaceGrace is how long we wait before we make a deleted class again. "kubectl replace --force" deletes a class and
// then creates it, and would fail if we made the preset's class in between.
const replaceGrace = 5 * time.Second

// presetReconciler makes the classes of the preset when they are missing. It never changes one that exists.
type presetReconciler struct {
	store  *store.Store
	write  *write.Writer
	lookup *lookup.Lookup
	timers loop.Timers

	seen map[string]types.UID // the classes that have existed, by name
}

func (r *presetReconciler) spec() loop.Spec {
	s := r.store
	all := []loop.Key{{Name: "preset"}} // One key, so one reconcile at a time.
	return loop.Spec{Name: "preset", Reconcile: r.reconcile, Concerned: r.waitingListeners, Triggers: []loop.Trigger{
		loop.AtStart(all...),
		loop.On(s.Classes, func(*v1alpha1.ListenerClass) []loop.Key { return all }),
		loop.On(s.Listeners, func(l *v1alpha1.Listener) []loop.Key {
			if s.Classes.Get("", exposure.ClassName(l)) != nil {
				return nil
			}
			return all
		}),
	}}
}

func (r *presetReconciler) reconcile(ctx context.Context, result *loop.Result, _ loop.Key) error {
	var failure error
	for _, class := range r.lookup.Presets {
		failure = cmp.Or(failure, r.provide(ctx, result, &class))
	}
	return failure
}

func (r *presetReconciler) provide(ctx context.Context, result *loop.Result, class *v1alpha1.ListenerClass) error {
	existing, err := r.store.Classes.Fetch(ctx, "", class.Name)
	if existing != nil {
		r.seen[class.Name] = existing.UID
	}
	if existing != nil || err != nil {
		return err
	}
	if uid, seen := r.seen[class.Name]; seen && !r.timers.Lasted(result, uid, "deleted", replaceGrace) {
		return nil
	}
	// The missing class may have been the administrator's own, with other settings. Do not make the preset's class if
	// that would change the Service or address of an existing Listener.
	if slices.ContainsFunc(r.store.Listeners.By(store.ByClass, class.Name), func(l *v1alpha1.Listener) bool { return r.wouldChange(class, l) }) {
		return nil
	}
	return r.write.Create(ctx, result, class.DeepCopy(), "the preset has this class, and the cluster did not")
}

// wouldChange reports whether a class would change the Service or the addresses that a Listener has.
func (r *presetReconciler) wouldChange(class *v1alpha1.ListenerClass, l *v1alpha1.Listener) bool {
	class = class.DeepCopy()
	class.Spec.PreferredAddressType = v1alpha1.PreferHostnameConservative // as the API server would default it
	e, problem := exposure.New(l, class, r.lookup.Settings)
	if problem != nil {
		return false // Nothing would be written.
	}
	if l.Status.Type != "" && l.Status.Type != string(e.Way().Kind) {
		return true
	}
	service := r.store.Services.Get(l.Namespace, v1alpha1.ServiceName(l.Name))
	if service == nil || !ownership.IsChild(service) {
		return false
	}
	want, problem := e.Service(service, e.Promises(nil))
	if problem != nil {
		return true
	}
	want.Stamp()
	fields, err := want.Drift(service)
	if _, stamped := service.Annotations[v1alpha1.AnnotationAppliedHash]; !stamped && !hasClassSettings(service) {
		// Stackable's operator made this Service, so the missing hash is no sign of a change.
		fields = slices.DeleteFunc(fields, func(field string) bool { return field == manifest.HashField })
	}
	if len(fields) > 0 || err != nil {
		return true
	}
	if len(l.Status.IngressAddresses) == 0 {
		return false
	}
	status, problem := e.Status(r.lookup.Observe(l, e, service), nil, metav1.Now())
	if len(status.IngressAddresses) == 0 {
		// Losing all addresses is a change, unless the only cause is that the Listener's pods have gone.
		return problem == nil || problem.Reason != v1alpha1.ReasonWaitingForPods
	}
	return !equality.Semantic.DeepEqual(status.IngressAddresses[0], l.Status.IngressAddresses[0])
}

// hasClassSettings reports whether a Service has something that a class may have given it, and no preset does.
func hasClassSettings(service *corev1.Service) bool {
	return len(service.Annotations) > 0 || service.Spec.LoadBalancerClass != nil || len(service.Spec.LoadBalancerSourceRanges) > 0 ||
		service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// waitingListeners returns the Listeners whose class is in the preset and does not exist.
func (r *presetReconciler) waitingListeners(loop.Key) []client.Object {
	var waiting []client.Object
	for _, class := range r.lookup.Presets {
		if r.store.Classes.Get("", class.Name) == nil {
			waiting = append(waiting, store.Objects(r.store.Listeners.By(store.ByClass, class.Name)...)...)
		}
	}
	return waiting
}

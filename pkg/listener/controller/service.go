package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// syncService writes a Listener's Service. It returns the Service that the Listener now has, which is the last
// good one if there is a problem, or nil.
func (r *listenerReconciler) syncService(ctx context.Context, l *v1alpha1.Listener, e *listener.Exposure) (*corev1.Service, *listener.Problem, error) {
	live, err := fetch[corev1.Service](ctx, r, l.Namespace, v1alpha1.ServiceName(l.Name))
	if err != nil {
		return nil, nil, err
	}
	if live != nil {
		ours, problem, err := r.makeWay(ctx, l, "Service", live)
		if problem != nil || err != nil {
			return nil, problem, err
		}
		if !ours {
			live = nil
		}
	}
	promises := e.Promises(r.entriesOf(l))
	service, problem, err := r.applyService(ctx, e, live, promises)
	if l.Spec.SamePort && problem == nil && err == nil {
		return r.applyService(ctx, e, service, promises) // Now that the node ports are known.
	}
	return service, problem, err
}

func (r *listenerReconciler) applyService(ctx context.Context, e *listener.Exposure, live *corev1.Service, promises listener.Promises) (*corev1.Service, *listener.Problem, error) {
	service := &corev1.Service{}
	if live != nil {
		service = live.DeepCopy()
	}
	reclaiming := func(err error) bool {
		return live == nil && slices.Contains(slices.Collect(maps.Values(promises.NodePorts)), takenNodePort(err))
	}
	for {
		var problem *listener.Problem
		// The API server frees a deleted Service's node ports a moment after it reports the deletion.
		err := retry.OnError(retry.DefaultBackoff, reclaiming, func() error {
			m, refused := e.Service(live, promises)
			if problem = refused; problem != nil {
				return nil
			}
			err := apply(ctx, r, m, service, client.FieldOwner(v1alpha1.ServiceFieldManager))
			if live != nil && apierrors.IsInvalid(err) && strings.Contains(err.Error(), "name: Duplicate value") {
				return cmp.Or(r.restorePorts(ctx, live, m.Spec.Ports), err)
			}
			return err
		})
		if reclaiming(err) { // Somebody has taken it since. A new port is better than none.
			maps.DeleteFunc(promises.NodePorts, func(_ string, port int32) bool { return port == takenNodePort(err) })
			continue
		}
		if problem == nil {
			problem, err = refusal("Service", service.Name, err)
		}
		if problem != nil || err != nil {
			return live, problem, err
		}
		return service, nil, nil
	}
}

// restorePorts undoes an edit to the number of one of our ports. Apply cannot: to it, that is somebody else's port
// which has the name of ours. Once it has written, it fails with errStale, so that the reconciler starts over.
func (r *listenerReconciler) restorePorts(ctx context.Context, live *corev1.Service, wanted []corev1ac.ServicePortApplyConfiguration) error {
	service := live.DeepCopy()
	for _, want := range wanted {
		if i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == *want.Name }); i >= 0 {
			service.Spec.Ports[i].Port, service.Spec.Ports[i].Protocol = *want.Port, *want.Protocol
		}
	}
	if equality.Semantic.DeepEqual(service.Spec.Ports, live.Spec.Ports) {
		return nil
	}
	if err := r.Patch(ctx, service, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	// What that patch wrote must belong to the applying manager, or a later apply could not remove the port.
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(service, sets.New(name), v1alpha1.ServiceFieldManager)
	if err != nil {
		return err
	}
	return cmp.Or(r.Patch(ctx, service, client.RawPatch(types.JSONPatchType, patch)), errStale)
}

// makeWay looks at the object that has the name of a Listener's Service or route, and reports whether it is the
// Listener's. If it is not, and there is no problem, it has been deleted.
func (r *listenerReconciler) makeWay(ctx context.Context, l *v1alpha1.Listener, kind string, object client.Object, options ...client.DeleteOption) (bool, *listener.Problem, error) {
	switch owner := listenerOwner(object); {
	case owner == nil || owner.Name != l.Name:
		return false, listener.Problemf(v1alpha1.ReasonNameConflict,
			"%s %q exists and does not belong to this Listener, so it is left alone; delete it, or give the Listener (or its volume) another name", kind, object.GetName()), nil
	case object.GetDeletionTimestamp() != nil:
		return false, listener.Problemf(v1alpha1.ReasonWaitingForService,
			"%s %q is being deleted, and will be made anew once its finalizers %v are gone", kind, object.GetName(), object.GetFinalizers()), nil
	case owner.UID != l.UID:
		// An earlier Listener of this name left it. Adopting it would race with the garbage collector.
		return false, nil, remove(ctx, r, object, options...)
	}
	return true, nil, nil
}

// entriesOf returns what the running pods of a Listener, or of an earlier one of its name, have been told.
func (r *listenerReconciler) entriesOf(l *v1alpha1.Listener) []v1alpha1.PodListener {
	var entries []v1alpha1.PodListener
	for _, pod := range r.store.pods.by(byListener, listenerKey(l.Namespace, l.Name)) {
		told := r.store.podListeners.get(pod.Namespace, v1alpha1.PodListenersName(pod.UID))
		if told == nil || listener.Finished(pod) {
			continue
		}
		for _, entry := range told.Spec.Listeners {
			if entry.ListenerName == l.Name {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// serviceOf returns the Service that a Listener owns, unless it is on its way out.
func (r *reconciler) serviceOf(ctx context.Context, l *v1alpha1.Listener) (*corev1.Service, error) {
	service, err := fetch[corev1.Service](ctx, r, l.Namespace, v1alpha1.ServiceName(l.Name))
	if service == nil || service.DeletionTimestamp != nil || listenerOwner(service) == nil || listenerOwner(service).UID != l.UID {
		return nil, err
	}
	return service, nil
}

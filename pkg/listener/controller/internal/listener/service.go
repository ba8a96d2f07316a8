package listener

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// syncService writes a Listener's Service, and returns the Service that the Listener now has, or nil if it has none.
// After a problem or an error, that is the Service as it was before.
func (r *reconciler) syncService(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, warnings *explain.Warnings) (*corev1.Service, *explain.Problem, error) {
	live, err := r.store.Services.Fetch(ctx, l.Namespace, v1alpha1.ServiceName(l.Name))
	if err != nil {
		return nil, nil, err
	}
	if live != nil {
		ours, problem, err := r.takeOrDeleteExisting(ctx, result, l, explain.KindService, live)
		if problem != nil || err != nil {
			return nil, problem, err
		}
		if !ours {
			live = nil
		}
	}
	if live == nil && ownership.IsStrayListener(l) && !r.store.IsMounted(l) {
		// A restore from backup may be about to bring back the old Service, with the node ports that clients know. A
		// new Service would be in its way.
		return nil, explain.Waiting(v1alpha1.ReasonWaitingForPods, explain.Listener(l.Name),
			"it has lost its owner, as in a restore from backup, and gets a new Service only once a pod mounts it").WithFix("bring back its pod, or delete it"), nil
	}
	promises := e.Promises(r.lookup.EntriesOf(l))
	// This takes up to three writes, because each may allocate node ports that the next one needs. A port's second
	// protocol needs the node port of the first, and same-port needs the node ports as target ports.
	for pass := 1; ; pass++ {
		var found explain.Warnings
		service, problem, err := r.applyService(ctx, result, l, e, live, promises, &found)
		if problem != nil || err != nil || pass == 3 || !needsAnotherPass(l, live, service) {
			warnings.Add(found...)
			return service, problem, err
		}
		live = service
	}
}

func needsAnotherPass(l *v1alpha1.Listener, before, after *corev1.Service) bool {
	if before == nil {
		return l.Spec.SamePort
	}
	return !equality.Semantic.DeepEqual(before.Spec.Ports, after.Spec.Ports)
}

func (r *reconciler) applyService(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, e *exposure.Exposure, live *corev1.Service, promises exposure.Promises, warnings *explain.Warnings) (*corev1.Service, *explain.Problem, error) {
	m, problem := e.Service(live, promises)
	if problem != nil {
		return live, problem, nil
	}
	service := &corev1.Service{}
	if live != nil {
		service = live.DeepCopy()
	}
	if ownership.IsStrayChild(service) {
		if err := r.dropUnwantedPorts(ctx, result, service, m.Spec.Ports, promises); err != nil {
			return live, nil, err
		}
	}
	overridden, err := r.write.Apply(ctx, result, write.ApplyRequest{
		Manifest: m, Object: service, NeededBy: exposure.ListenerAndClass(l), Manager: v1alpha1.ServiceFieldManager,
		// Which node ports the manifest names depends on the Service that we read, so that must not have changed.
		OnlyToThisVersion: true,
	})
	if live != nil && write.IsDuplicatePortName(err) {
		service, err = r.restorePorts(ctx, result, live, m.Spec.Ports, err)
	}
	// A published number is out of range if it was a host port, and the Listener has lost the status that told so.
	taken, outOfRange := write.TakenNodePort(err), write.OutOfRangeNodePort(err)
	problem, err = write.AsProblem(err)
	switch {
	case err != nil:
		return live, nil, err
	case taken != 0 && promises.ReleaseNodePort(taken), outOfRange != 0 && promises.ReleaseNodePort(outOfRange):
		return r.applyService(ctx, result, l, e, live, promises, warnings)
	case taken != 0:
		return live, r.nodePortTaken(e, l.Namespace, taken), nil
	case problem != nil:
		return live, problem, nil
	case slices.Contains(overridden.Fields, "spec.type") || slices.Contains(overridden.Fields, "spec.selector"):
		return service, overridden.Warning(), nil
	}
	warnings.Add(overridden.Warning())
	return service, nil, nil
}

// takeOrDeleteExisting handles the existing object that has the name of a Listener's Service or route. It returns true
// if the Listener can use the object. It deletes an object that is left from an earlier Listener of the same name. For
// any other object, it returns a problem.
func (r *reconciler) takeOrDeleteExisting(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, kind string, object client.Object) (bool, *explain.Problem, error) {
	switch standing, problem := ownership.JudgeChild(l, kind, object); standing {
	case ownership.Foreign:
		return false, problem, nil
	case ownership.Inherited: // Adopting it would race with the garbage collector.
		problem, err := write.AsProblem(r.write.Remove(ctx, result, object, fmt.Sprintf("it was made for an earlier Listener %q, which was deleted", l.Name)))
		return false, problem, err
	}
	return true, nil, nil
}

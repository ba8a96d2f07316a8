package listener

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// dropUnwantedPorts removes from a restored Service the ports that its Listener no longer has. Server-side apply would
// leave them open, because another field manager owns them. A port stays if it is in the entry of a running pod.
func (r *reconciler) dropUnwantedPorts(ctx context.Context, result *loop.Result, service *corev1.Service, wanted []corev1ac.ServicePortApplyConfiguration, promises exposure.Promises) error {
	return r.write.Patch(ctx, result, service, "it had lost its owner, and has ports that its Listener has not", func() {
		service.Spec.Ports = slices.DeleteFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
			return promises.BindPorts[p.Name] == 0 && !slices.ContainsFunc(wanted, func(w corev1ac.ServicePortApplyConfiguration) bool {
				return *w.Name == p.Name || *w.Port == p.Port && *w.Protocol == p.Protocol
			})
		})
		if len(service.Spec.Ports) == 0 && len(wanted) > 0 { // A Service must have one.
			service.Spec.Ports = []corev1.ServicePort{{Name: *wanted[0].Name, Port: *wanted[0].Port, Protocol: *wanted[0].Protocol}}
		}
	})
}

// nodePortTaken explains that a node port is in use. It looks for the holder only in the Listener's namespace, because
// the user may have no right to know what other namespaces hold.
func (r *reconciler) nodePortTaken(e *exposure.Exposure, namespace string, port int32) *explain.Problem {
	for _, service := range r.store.Services.In(namespace) {
		if !exposure.HoldsNodePort(service, port) {
			continue
		}
		holder := exposure.NodePortHolder{Service: service.Name}
		if owner := ownership.Listener(service); owner != nil {
			holder.Listener = owner.Name
			if l := r.store.Listeners.Get(namespace, owner.Name); l != nil {
				holder.Pod = l.Annotations[v1alpha1.AnnotationPod]
			}
		}
		return e.NodePortTaken(port, holder)
	}
	return e.NodePortTaken(port, exposure.NodePortHolder{})
}

// restorePorts undoes somebody's edit to the number of one of our ports. Server-side apply cannot do that. It
// identifies ports by number, so it adds our port beside the edited one, and fails because both have the same name.
// refused is that error, which is returned if there is nothing to undo. The next reconcile repairs any other edits.
func (r *reconciler) restorePorts(ctx context.Context, result *loop.Result, live *corev1.Service, wanted []corev1ac.ServicePortApplyConfiguration, refused error) (*corev1.Service, error) {
	service := live.DeepCopy()
	err := r.write.Amend(ctx, result, service, v1alpha1.ServiceFieldManager, "somebody else had changed the number of one of its ports", func() {
		for _, want := range wanted {
			if i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == *want.Name }); i >= 0 {
				service.Spec.Ports[i].Port, service.Spec.Ports[i].Protocol = *want.Port, *want.Protocol
			}
		}
	})
	if err != nil || service.ResourceVersion == live.ResourceVersion {
		return nil, cmp.Or(err, refused)
	}
	return service, nil
}

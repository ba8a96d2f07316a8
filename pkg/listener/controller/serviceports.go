package controller

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// dropUnwantedPorts removes from a restored Service the ports that its Listener no longer has. Server-side apply would
// leave them open, because another field manager owns them. A port stays if it is in the entry of a running pod.
func (r *listenerReconciler) dropUnwantedPorts(ctx context.Context, service *corev1.Service, wanted []corev1ac.ServicePortApplyConfiguration, promises exposure.Promises) error {
	return r.patch(ctx, explain.KindService, service, "it had lost its owner, and has ports that its Listener has not", func() {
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
func (r *listenerReconciler) nodePortTaken(e *exposure.Exposure, namespace string, port int32) *explain.Problem {
	for _, service := range r.store.services.all() {
		if service.Namespace != namespace || !exposure.HoldsNodePort(service, port) {
			continue
		}
		holder := exposure.NodePortHolder{Service: service.Name}
		if owner := ownership.Listener(service); owner != nil {
			holder.Listener = owner.Name
			if l := r.store.listeners.get(namespace, owner.Name); l != nil {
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
func (r *listenerReconciler) restorePorts(ctx context.Context, live *corev1.Service, wanted []corev1ac.ServicePortApplyConfiguration, refused error) (*corev1.Service, error) {
	service := live.DeepCopy()
	err := r.patch(ctx, explain.KindService, service, "somebody else had changed the number of one of its ports", func() {
		for _, want := range wanted {
			if i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == *want.Name }); i >= 0 {
				service.Spec.Ports[i].Port, service.Spec.Ports[i].Protocol = *want.Port, *want.Protocol
			}
		}
	})
	if err != nil || service.ResourceVersion == live.ResourceVersion {
		return nil, cmp.Or(err, refused)
	}
	return service, r.handOverPatchedFields(ctx, service)
}

// handOverPatchedFields gives the fields that we have just patched to the field manager that we apply with. Otherwise a
// later apply could not remove them. This completes that patch, which has been paced and logged.
func (r *listenerReconciler) handOverPatchedFields(ctx context.Context, service *corev1.Service) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(service, sets.New(controllerName), v1alpha1.ServiceFieldManager)
		if patch == nil || err != nil {
			return err
		}
		err = r.Patch(ctx, service, client.RawPatch(types.JSONPatchType, patch))
		if apierrors.IsConflict(err) {
			// A load balancer's controller has answered the first patch. The cache holds no managed fields, and the answer to an empty patch does.
			return cmp.Or(r.Patch(ctx, service, client.RawPatch(types.MergePatchType, []byte("{}"))), err)
		}
		return err
	})
}

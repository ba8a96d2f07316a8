package check

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the Listeners and pods that this version exposes less than they ask for, or than they are exposed now.
// It goes by the objects' specs and not by any status, so that it can be run before an upgrade or a takeover.

// workloads are the objects of all namespaces that decide what is exposed.
type workloads struct {
	installed *installation

	listeners  []v1alpha1.Listener             // only those that are checked
	publishers map[string][]*v1alpha1.Listener // of any class, by the key of an exposure.Stake
	services   map[types.NamespacedName]*corev1.Service
	claims     map[types.NamespacedName]*corev1.PersistentVolumeClaim
	pods       []corev1.Pod
}

// checkWorkloads returns a warning for each Listener and pod that is affected, or one result that says that none is.
// classNames limits it to the Listeners of those classes, unless it is empty.
func checkWorkloads(ctx context.Context, c client.Reader, installed *installation, classNames []string) []*result {
	w, err := gatherWorkloads(ctx, c, installed, classNames)
	switch {
	case meta.IsNoMatchError(err): // The cluster has never had a Listener.
		return nil
	case err != nil:
		return []*result{unreadable(kindWorkloads, err)}
	}
	if warnings := append(w.restrictedListeners(), w.podsThatLosePorts()...); len(warnings) > 0 {
		return warnings
	}
	return []*result{passed(kindWorkloads, "", "this version refuses no override, closes no Listener and takes no pod's port away")}
}

// gatherWorkloads makes four calls, however large the cluster is.
func gatherWorkloads(ctx context.Context, c client.Reader, installed *installation, classNames []string) (*workloads, error) {
	var listeners v1alpha1.ListenerList
	if err := cmp.Or(installed.classes.Err, c.List(ctx, &listeners)); err != nil {
		return nil, err
	}
	w := &workloads{installed: installed, publishers: map[string][]*v1alpha1.Listener{}}
	for _, l := range listeners.Items {
		for _, stake := range exposure.StakesOf(&l, l.Status) {
			w.publishers[stake.Key] = append(w.publishers[stake.Key], &l)
		}
		if l.DeletionTimestamp == nil && (len(classNames) == 0 || slices.Contains(classNames, exposure.ClassName(&l))) {
			w.listeners = append(w.listeners, l)
		}
	}
	if len(w.listeners) == 0 {
		return w, nil
	}
	var services corev1.ServiceList
	var claims corev1.PersistentVolumeClaimList
	var pods corev1.PodList
	if err := cmp.Or(c.List(ctx, &services), c.List(ctx, &claims), c.List(ctx, &pods)); err != nil {
		return nil, err
	}
	w.services, w.claims, w.pods = byKey(services.Items), byKey(claims.Items), pods.Items
	return w, nil
}

func byKey[T any, P kube.Pointer[T]](objects []T) map[types.NamespacedName]P {
	keyed := make(map[types.NamespacedName]P, len(objects))
	for i := range objects {
		keyed[client.ObjectKeyFromObject(P(&objects[i]))] = &objects[i]
	}
	return keyed
}

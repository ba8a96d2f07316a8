package pod

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// label gives a pod the mount label of each of its Listeners, which is the label that the Listener's Service selects.
// It removes all other mount labels, because a pod that was copied from another pod has that pod's labels, and would
// get its traffic.
func (r *reconciler) label(ctx context.Context, result *loop.Result, pod *corev1.Pod, mounts []*mount) error {
	labelled := pod.DeepCopy()
	maps.DeleteFunc(labelled.Labels, func(key, value string) bool {
		// An old label may still be what brings the pod its traffic. So it stays while the volume has no usable
		// Listener, and while the Service still selects it.
		inUse := func(m *mount) bool {
			service := r.store.Services.Get(pod.Namespace, v1alpha1.ServiceName(m.listenerName))
			switch {
			case key == exposure.ClosedLabel, m.host != "", m.volume != nil && m.volume.OnlyReads(), slices.Contains(m.leaves, key):
				return false
			case m.listener == nil:
				return value == v1alpha1.LabelValue(m.listenerName) || value == v1alpha1.LabelValue(m.previous.ListenerName)
			}
			return value == v1alpha1.LabelValue(m.listenerName) && service != nil && service.Spec.Selector[key] == value
		}
		return strings.HasPrefix(key, v1alpha1.MountLabelPrefix) && !slices.ContainsFunc(mounts, inUse)
	})
	for _, m := range mounts {
		if m.listener != nil && m.host == "" {
			metav1.SetMetaDataLabel(&labelled.ObjectMeta, v1alpha1.MountLabel(m.listener.UID), v1alpha1.LabelValue(m.listener.Name))
		}
	}
	return r.writeLabels(ctx, result, pod, labelled)
}

// dropClosedLabel takes only that label from a pod. It is for the pods whose other labels must stay: one that is draining,
// and one whose claim may be yet to reach the cache.
func (r *reconciler) dropClosedLabel(ctx context.Context, result *loop.Result, pod *corev1.Pod) error {
	if !hasClosedLabel(pod) {
		return nil
	}
	labelled := pod.DeepCopy()
	delete(labelled.Labels, exposure.ClosedLabel)
	return r.writeLabels(ctx, result, pod, labelled)
}

func hasClosedLabel(pod *corev1.Pod) bool {
	_, has := pod.Labels[exposure.ClosedLabel]
	return has
}

func (r *reconciler) writeLabels(ctx context.Context, result *loop.Result, pod, labelled *corev1.Pod) error {
	if maps.Equal(labelled.Labels, pod.Labels) {
		return nil
	}
	// Clearing the UID in base puts it in the patch, so the patch cannot change a newer pod of the same name. A
	// resourceVersion would prevent that too, but it would cause conflicts with the scheduler and kubelet, which write
	// to the pod at the same time.
	base := pod.DeepCopy()
	base.UID = ""
	content := manifest.DigestOf(metav1.ObjectMeta{UID: pod.UID, Labels: labelled.Labels})
	c := write.Change{Object: pod, Aspect: "the label of", Verb: write.Changed, Fields: []string{"metadata.labels"}}
	c.Reason = "it is to get the traffic of these Listeners, and no others: " + explain.List(slices.Sorted(slices.Values(podstate.MountedListeners(labelled))))
	return r.write.Send(result, c, content, func() error {
		err := r.write.Client.Patch(ctx, labelled, client.MergeFrom(base))
		if write.IsOtherUID(err) { // The pod has been replaced. Report a conflict, so that it is not taken for a refusal.
			return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, err)
		}
		return err
	})
}

package volume

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// PodListeners returns the object that should exist for pod. live is the one that does, or an empty one.
func PodListeners(pod *corev1.Pod, live *v1alpha1.PodListeners, spec v1alpha1.PodListenersSpec, problem *explain.Problem, now metav1.Time) *v1alpha1.PodListeners {
	want := live.DeepCopy()
	if live.UID == "" {
		want.Name, want.Namespace = v1alpha1.PodListenersName(pod.UID), pod.Namespace
		want.OwnerReferences = []metav1.OwnerReference{ownership.PodReference(pod)}
	}
	if pod.Spec.NodeName != "" {
		metav1.SetMetaDataLabel(&want.ObjectMeta, v1alpha1.LabelNode, v1alpha1.LabelValue(pod.Spec.NodeName))
	}
	want.Spec, want.Status.EndpointSummary, want.Status.Problem = spec, summarize(spec), problem.ForPod()

	const message = "every listener volume has its current addresses"
	meta.SetStatusCondition(&want.Status.Conditions, explain.Condition(problem, message, live.Generation, now))
	if !equality.Semantic.DeepEqual(want.Spec, live.Spec) || !equality.Semantic.DeepEqual(want.Status, live.Status) {
		// PodListeners has no status subresource, so this write raises the generation even if only the status changes.
		meta.SetStatusCondition(&want.Status.Conditions, explain.Condition(problem, message, live.Generation+1, now))
	}
	return want
}

func summarize(spec v1alpha1.PodListenersSpec) string {
	var summary []string
	for _, volume := range slices.Sorted(maps.Keys(spec.Listeners)) {
		addresses := spec.Listeners[volume].IngressAddresses
		summary = append(summary, volume+": "+exposure.Describe(addresses[:min(len(addresses), 1)]))
	}
	for _, volume := range slices.Sorted(maps.Keys(spec.Extras)) {
		if extras := spec.Extras[volume]; extras.GroupName != "" {
			summary = append(summary, fmt.Sprintf("%s: group %s (%d)", volume, extras.GroupName, len(extras.Members)))
		}
	}
	return strings.Join(summary, "; ")
}

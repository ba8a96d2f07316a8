package warning

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// IgnoredRestriction finds a mistyped key that keeps a pod from starting, because the pod might be more open than its author
// meant. That is one for source ranges, or any on a pod whose annotations alone say what is exposed. attributes and place are
// those of one of the pod's listener volumes, and volumes are the names of them all.
func IgnoredRestriction(pod *corev1.Pod, volumes []string, attributes map[string]string, place explain.Object) *explain.Problem {
	if podstate.Started(pod) {
		return nil
	}
	injected := AsksForInjection(pod)
	restricting := func(all map[string]string) map[string]string {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(key, value string) bool {
			return !injected && !volume.LooksLikeRanges(key) || strings.TrimSpace(value) == ""
		})
		return all
	}
	annotated := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Annotations: restricting(pod.Annotations)}}
	problem := cmp.Or(append(MistypedOptions(restricting(attributes), place), MistypedOverrides(annotated, volumes)...)...)
	if problem != nil {
		problem.Reason = v1alpha1.ReasonInvalidVolume
	}
	return problem.In("the pod might be more open than is asked for")
}

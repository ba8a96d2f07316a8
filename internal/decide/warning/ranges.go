package warning

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// IgnoredRanges finds source ranges that are written where they have no effect. Unlike other such mistakes, this one keeps a
// pod from starting, because the pod would be open to the clients that its author meant to keep out. attributes and place are
// those of one of the pod's listener volumes, and volumes are the names of them all.
func IgnoredRanges(pod *corev1.Pod, volumes []string, attributes map[string]string, place explain.Object) *explain.Problem {
	if podstate.Started(pod) {
		return nil
	}
	ranges := func(all map[string]string) map[string]string {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(key, value string) bool { return !volume.LooksLikeRanges(key) || strings.TrimSpace(value) == "" })
		return all
	}
	withRanges := *pod
	withRanges.Annotations = ranges(pod.Annotations)
	problem := cmp.Or(append(MistypedOptions(ranges(attributes), place), MistypedOverrides(&withRanges, volumes)...)...)
	if problem != nil {
		problem.Reason = v1alpha1.ReasonInvalidVolume
	}
	return problem.In("the pod would be open to more clients than are asked for")
}

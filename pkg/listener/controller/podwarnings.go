package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
)

// warnPod reports the warnings of a pod's volumes and Listeners as Events on the pod, because people look there first.
func (r *podReconciler) warnPod(ctx context.Context, pod *corev1.Pod, mounts []*mount) {
	var names []string
	for _, m := range mounts {
		names = append(names, m.name)
		warnings := m.warnings
		if l := m.listener; l != nil {
			warnings.add(warning.NotSelected(pod, l), warning.Intrusion(pod, l))
			if problem := explain.FromListener(l); problem.IsBroken() && m.problem == nil {
				warnings.add(problem.OfListener(l.Name)) // The pod has its address all the same, so nothing else tells it.
			}
			for _, found := range explain.FromWarnings(l) {
				if !slices.ContainsFunc(warnings, func(known *explain.Problem) bool { return known.Cause == found.Cause }) {
					warnings.add(found.OfListener(l.Name))
				}
			}
		}
		for _, found := range warnings {
			r.events.warn(ctx, pod, found.OfVolume(m.name))
		}
	}
	for _, found := range warning.MistypedOverrides(pod, names) {
		r.events.warn(ctx, pod, found)
	}
}

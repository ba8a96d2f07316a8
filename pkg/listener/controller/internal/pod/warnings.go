package pod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// warnPod reports the warnings of a pod's volumes and Listeners as Events on the pod, because people look there first.
func (r *reconciler) warnPod(result *loop.Result, pod *corev1.Pod, mounts []*mount) {
	for _, m := range mounts {
		warnings := m.warnings
		if m.host != "" {
			warnings.Add(warning.OthersClaim(pod, m.claim.Name, m.host))
		} else if l := m.listener; l != nil {
			warnings.Add(warning.NotSelected(pod, l), warning.Intrusion(pod, l))
			if m.entry != nil { // Until then, the Service may lack the pod's ports.
				warnings.Add(warning.PortsLeftOut(pod, *m.volume, l))
				warnings.Add(warning.PortMismatches(pod, l, r.store.Services.Get(l.Namespace, l.Status.ServiceName))...)
			}
			if problem := explain.FromListener(l); problem.IsBroken() && m.problem == nil {
				warnings.Add(problem.OfListener(l.Name)) // The pod has its address all the same, so nothing else tells it.
			}
			for _, found := range explain.FromWarnings(l) {
				if !slices.ContainsFunc(warnings, func(known *explain.Problem) bool { return known.Cause == found.Cause }) {
					warnings.Add(found.OfListener(l.Name))
				}
			}
		}
		for _, found := range warnings {
			r.events.Warn(result, pod, found.OfVolume(m.name))
		}
	}
}

// warnOfMistakes reports what the pod alone shows. So it also serves a pod that has no listener volume, or has failed.
func (r *reconciler) warnOfMistakes(result *loop.Result, pod *corev1.Pod, mounts []*mount) {
	var names []string
	for _, m := range mounts {
		names = append(names, m.name)
		for _, found := range warning.LauncherFailures(pod, m.name) {
			r.events.Warn(result, pod, found.OfVolume(m.name))
		}
	}
	for _, v := range pod.Spec.Volumes {
		if source := v.PersistentVolumeClaim; source != nil && r.store.Claims.Get(pod.Namespace, source.ClaimName) == nil {
			return // The claim may yet come, and be a listener claim.
		}
	}
	warnings := explain.Warnings(warning.MistypedOverrides(pod, names))
	warnings.Add(warning.NotInjected(pod, names))
	for _, found := range warnings {
		r.events.Warn(result, pod, found)
	}
}

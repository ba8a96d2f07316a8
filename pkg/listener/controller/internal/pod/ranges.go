package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// holdRanges makes the option source-ranges hold for a pod that is behind a Listener, when a mistake keeps that Listener from
// being written as a whole. A Listener that is not the volume's own cannot take the ranges, so the pod leaves it.
func (r *reconciler) holdRanges(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount) error {
	if m.listener != nil || m.host != "" || len(m.sourceRanges) == 0 {
		return nil
	}
	ranges, holder := m.sourceRanges, pod.UID
	if m.claim != nil {
		ranges, holder = volume.SourceRangesOfClaim(m.claim, r.store.PodsBehind(m.claim)), m.claim.UID
	}
	// The pod stays behind its last Listener while it cannot have the one that it now names.
	for _, name := range []string{m.listenerName, m.previous.ListenerName} {
		l, err := r.store.Listeners.Fetch(ctx, pod.Namespace, name)
		switch {
		case err != nil:
			return err
		case l == nil:
		case ownership.MadeFor(l) != holder:
			m.leaves = append(m.leaves, v1alpha1.MountLabel(l.UID))
		case podstate.HasMountLabel(pod, l) && len(ranges) > 0:
			refusal, err := write.AsProblem(r.narrow(ctx, result, l, ranges))
			if err != nil {
				return err
			} else if refusal != nil {
				m.leaves = append(m.leaves, v1alpha1.MountLabel(l.UID))
			}
		}
	}
	return nil
}

// narrow never widens a Listener's ranges. Wider ones may be meant for another class, which the mistake keeps it from.
func (r *reconciler) narrow(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, ranges []string) error {
	if exposure.CheckRanges(l.Spec.SourceRanges) == nil {
		ranges = exposure.NarrowestRanges([][]string{ranges, l.Spec.SourceRanges})
	}
	const reason = "the source ranges of its volume hold, though the options have a mistake"
	return r.write.Amend(ctx, result, l, v1alpha1.VolumeFieldManager, reason, func() { l.Spec.SourceRanges = ranges })
}

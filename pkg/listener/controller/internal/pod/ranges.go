package pod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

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
		case podstate.HasMountLabel(pod, l) && len(ranges) > 0 && !slices.Equal(l.Spec.SourceRanges, ranges):
			reason := fmt.Sprintf("the source ranges of volume %q of pod %q hold, though its options have a mistake", m.name, pod.Name)
			refusal, err := write.AsProblem(r.write.Amend(ctx, result, l, v1alpha1.VolumeFieldManager, reason, func() { l.Spec.SourceRanges = ranges }))
			if err != nil {
				return err
			} else if refusal != nil {
				m.leaves = append(m.leaves, v1alpha1.MountLabel(l.UID))
			}
		}
	}
	return nil
}

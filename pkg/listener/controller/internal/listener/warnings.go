package listener

import (
	"slices"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// listenerWarnings judges a Listener, given the status that it is about to have.
func (r *reconciler) listenerWarnings(l *v1alpha1.Listener, status v1alpha1.ListenerStatus) explain.Warnings {
	var warnings explain.Warnings
	if class := r.store.ClassOf(l); class != nil {
		warnings.Add(warning.UnfilledVariables(l, class)...)
		warnings.Add(warning.UnmetPreference(class, status.IngressAddresses), warning.UnusedAdvertisedPort(l, class))
	}
	// Report at most one conflicting Listener and one intruding pod. That is enough to act on, and keeps the status
	// small.
	for _, stake := range exposure.StakesOf(l, status) {
		rivals := slices.DeleteFunc(r.store.Listeners.By(store.ByEndpoint, stake.Key), func(other *v1alpha1.Listener) bool {
			return other.Namespace != l.Namespace || other.Name == l.Name
		})
		if stake.IsEndpoint() && len(rivals) > 0 {
			warnings.Add(warning.EndpointConflict(stake.Key, slices.MinFunc(rivals, store.CompareNames)))
			break
		}
	}
	for _, pod := range slices.SortedFunc(slices.Values(r.store.PodsNaming(l)), store.CompareNames) {
		if podstate.HasMountLabel(pod, l) && !podstate.Finished(pod) {
			if intrusion := warning.Intrusion(pod, l); intrusion != nil {
				warnings.Add(intrusion)
				break
			}
		}
	}
	return warnings
}

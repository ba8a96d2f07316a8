package controller

import (
	"cmp"
	"slices"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// warningList collects an object's warnings. An object has at most one problem, but may have many warnings.
type warningList []*explain.Problem

func (w *warningList) add(warnings ...*explain.Problem) {
	for _, found := range warnings {
		if found != nil {
			*w = append(*w, found)
		}
	}
}

// listenerWarnings judges a Listener, given the status that it is about to have.
func (s *store) listenerWarnings(l *v1alpha1.Listener, status v1alpha1.ListenerStatus) warningList {
	var warnings warningList
	if class := s.classes.get("", exposure.ClassName(l)); class != nil {
		warnings.add(warning.UnfilledVariables(l, class)...)
		warnings.add(warning.UnmetPreference(class, status.IngressAddresses), warning.UnusedAdvertisedPort(l, class))
	}
	// Report at most one conflicting Listener and one intruding pod. That is enough to act on, and keeps the status
	// small.
	for _, stake := range exposure.StakesOf(l, status) {
		rivals := slices.DeleteFunc(s.listeners.by(byEndpoint, stake.Key), func(other *v1alpha1.Listener) bool {
			return other.Namespace != l.Namespace || other.Name == l.Name
		})
		if stake.IsEndpoint() && len(rivals) > 0 {
			warnings.add(warning.EndpointConflict(stake.Key, slices.MinFunc(rivals, byName)))
			break
		}
	}
	for _, pod := range slices.SortedFunc(slices.Values(s.pods.by(byListener, listenerKey(l.Namespace, l.Name))), byName) {
		if _, joined := pod.Labels[v1alpha1.MountLabel(l.UID)]; joined && !podstate.Finished(pod) {
			if intrusion := warning.Intrusion(pod, l); intrusion != nil {
				warnings.add(intrusion)
				break
			}
		}
	}
	return warnings
}

func byName[T interface{ GetName() string }](a, b T) int {
	return cmp.Compare(a.GetName(), b.GetName())
}

package controller

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var (
	listenersDesc = prometheus.NewDesc("listener_csi_listeners", "Listeners, by the reason of their Ready condition.", []string{"reason"}, nil)
	podsDesc      = prometheus.NewDesc("listener_csi_pods", "Pods with listener volumes, by the reason of their PodListeners' Ready condition.", []string{"reason"}, nil)
	groupsDesc    = prometheus.NewDesc("listener_csi_groups", "ListenerGroups, by the reason of their Ready condition.", []string{"reason"}, nil)
	membersDesc   = prometheus.NewDesc("listener_csi_group_members", "Members in the published list of a ListenerGroup.", []string{"group_namespace", "group"}, nil)
	outdatedDesc  = prometheus.NewDesc("listener_csi_outdated_volumes", "Volumes that have lost an address or port which their pod started with.", nil, nil)
	unmountedDesc = prometheus.NewDesc("listener_csi_unmounted_listeners", "Listeners that no pod mounts and that are not released, by their way in.", []string{"type"}, nil)
	unclaimedDesc = prometheus.NewDesc("listener_csi_unclaimed_services", "Services that were made for a Listener which does not exist, and have no owner.", nil, nil)
)

// countObjects counts the cache at each scrape, so that no gauge can drift.
func countObjects(s *store.Store, answers *lookup.Lookup, out chan<- prometheus.Metric) {
	listeners, pods := map[string]float64{v1alpha1.ReasonReady: 0}, map[string]float64{v1alpha1.ReasonReady: 0}
	unmounted := map[string]float64{}
	for _, way := range exposure.Ways() {
		unmounted[string(way.Kind)] = 0
	}
	var outdated, unclaimed float64
	for _, l := range s.Listeners.All() {
		listeners[explain.ReadyReason(l.Status.Conditions)]++
		if meta.IsStatusConditionFalse(l.Status.Conditions, v1alpha1.ConditionMounted) && !exposure.IsReleased(l) {
			unmounted[cmp.Or(l.Status.Type, "Unknown")]++
		}
	}
	for _, service := range s.Services.All() {
		if answers.IsUnclaimed(service) {
			unclaimed++
		}
	}
	for _, p := range s.PodListeners.All() {
		pods[explain.ReadyReason(p.Status.Conditions)]++
		for _, entry := range p.Spec.Listeners {
			if volume.Outdated(entry) {
				outdated++
			}
		}
	}
	groups := map[string]float64{v1alpha1.ReasonReady: 0}
	for _, g := range s.Groups.All() {
		groups[explain.ReadyReason(g.Status.Conditions)]++
		out <- prometheus.MustNewConstMetric(membersDesc, prometheus.GaugeValue, float64(len(g.Status.Members)), g.Namespace, g.Name)
	}
	for desc, counts := range map[*prometheus.Desc]map[string]float64{listenersDesc: listeners, groupsDesc: groups, podsDesc: pods, unmountedDesc: unmounted} {
		for label, count := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, count, label)
		}
	}
	out <- prometheus.MustNewConstMetric(outdatedDesc, prometheus.GaugeValue, outdated)
	out <- prometheus.MustNewConstMetric(unclaimedDesc, prometheus.GaugeValue, unclaimed)
}

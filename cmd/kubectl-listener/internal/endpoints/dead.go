package endpoints

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file keeps endpoints that lead to no pod from the programs that would dial them.

// unmountedAfter is how long the controller waits, when a Listener's last pod has gone, before Mounted turns false.
const unmountedAfter = 5 * time.Second

// isDeserted reports whether a Listener has had a pod and has none now, as after a scale-down. One that a user has just
// written has none either, but its address may be wanted before its pods are made. Its Mounted condition is false from
// the start.
func isDeserted(l *v1alpha1.Listener) bool {
	mounted := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted)
	if mounted == nil || mounted.Status != metav1.ConditionFalse {
		return false
	}
	return l.Annotations[v1alpha1.AnnotationPod] != "" || mounted.LastTransitionTime.Sub(l.CreationTimestamp.Time) >= unmountedAfter
}

// hasListenerInUse reports whether the report has a Listener that is not deserted.
func (report endpointsReport) hasListenerInUse() bool {
	return slices.ContainsFunc(report.Groups, func(g appGroup) bool {
		return slices.ContainsFunc(g.Listeners, func(summary *listenerSummary) bool { return !summary.deserted })
	})
}

// dropDeadEndpoints takes the endpoints of deserted Listeners out of the report. It returns a remark on each Listener
// that has no pod.
func (report endpointsReport) dropDeadEndpoints() []string {
	var remarks []string
	for name, summary := range report.listeners() {
		switch {
		case summary.deserted:
			summary.Endpoints = []*endpoint{}
			remarks = append(remarks, fmt.Sprintf("the endpoints of Listener %s are left out, because its pod has gone", name))
		case summary.Unmounted:
			remarks = append(remarks, fmt.Sprintf("no pod mounts Listener %s yet", name))
		}
	}
	return remarks
}

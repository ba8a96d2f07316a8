package diagnosis

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file adds what the controller has reported to what we have seen for ourselves.

// visibleReasons are the problems that we can detect from the objects themselves. If we could read those objects, our
// own finding is newer than any condition, so the controller's report is ignored.
var visibleReasons = []string{
	v1alpha1.ReasonClassNotFound, v1alpha1.ReasonListenerNotFound, v1alpha1.ReasonNameConflict,
	v1alpha1.ReasonPinnedNodeGone, v1alpha1.ReasonWaitingForLoadBalancer, v1alpha1.ReasonAPINotInstalled,
}

// addReport adds the problems that the controller has reported for a volume to the links that they concern. That covers
// the objects that the user may not read, and the problems that show only when a write is refused.
func (c chain) addReport(links []*Link, controller State) {
	for _, problem := range []*explain.Problem{c.podReport(), c.listenerReport()} {
		if problem == nil {
			continue
		}
		l := c.linkAtFault(links, problem.Object)
		// Only the report says why a Listener is closed, which matters more than whatever else we have found there.
		if l == nil || !c.isClosed() && (l.State == StateBroken || isVisible(problem, l)) {
			continue
		}
		if problem.Reason == v1alpha1.ReasonClassNotFound && l.Kind == explain.KindClass {
			problem = c.withClassFix(problem)
		}
		l.reported(problem, controller)
		// This problem is why the controller has not made the remaining objects, so their absence is only a symptom.
		for _, other := range links {
			other.isSymptom = other.isSymptom || other.Reason == exposure.ReasonNotReconciled
		}
	}
}

// isVisible reports whether we would have found a problem for ourselves, in judging the link that it was traced to.
func isVisible(problem *explain.Problem, l *Link) bool {
	hasNoLink := problem.Object.Kind == explain.KindService && l.Kind != explain.KindService
	return !l.partlySeen && !hasNoLink && slices.Contains(visibleReasons, problem.Reason)
}

// podReport returns the problem in the pod's PodListeners, if it is about this volume, and not about its certificate.
func (c chain) podReport() *explain.Problem {
	problem := explain.FromPodListeners(c.all.podListeners.OrEmpty())
	if problem == nil || problem.Volume != c.Name || c.certificateReport() != nil {
		return nil
	}
	ofGroup := c.linkKindOf(problem.Object) == explain.KindGroup
	// The group's own status is newer, and says more. A group that is ready has yet to publish this pod's address. Only
	// the pod's status tells whether it waits for a shaped list.
	if g := c.group.Object; ofGroup && problem.Reason != v1alpha1.ReasonInvalidTemplate && c.group.Err == nil && (g == nil || g.Status.Problem != nil) {
		return nil
	}
	if problem.Reason == v1alpha1.ReasonInvalidVolume && problem.Object.Kind == explain.KindPod {
		return problem.At(explain.Volume(c.Name))
	}
	// If the problem is a copy of the Listener's, use the Listener's own status, which is newer. The exception is a
	// problem with this pod or its node, which that status may not hold.
	if problem.Listener != "" && c.listener.Object != nil && problem.Object.Kind != explain.KindNode && problem.Object.Kind != explain.KindPod {
		return nil
	}
	return problem
}

// listenerReport returns the problem in the Listener's status, if that is current and bears on the pod.
func (c chain) listenerReport() *explain.Problem {
	if l := c.ownListener(); l != nil {
		if p := exposure.Readiness(l); p != nil && p.Reason != exposure.ReasonNotReconciled && p.Reason != v1alpha1.ReasonWaitingForPods {
			return p
		}
	}
	return nil
}

// linkAtFault returns the link that stands for an object. If there is none, it returns the first link that could not be
// read, because the chain may have ended there. If there is no such link either, it returns nil.
func (c chain) linkAtFault(links []*Link, object explain.Object) *Link {
	return cmp.Or(
		first(links, func(l *Link) bool { return l.Kind == object.Kind && l.Name == object.Name }),
		first(links, func(l *Link) bool { return l.Kind == c.linkKindOf(object) }),
		first(links, func(l *Link) bool { return l.State == StateUnknown }),
	)
}

func (c chain) linkKindOf(object explain.Object) string {
	switch object.Kind {
	case explain.KindVolume, explain.KindClaim:
		if c.claimName == "" {
			return explain.KindVolume
		}
		return explain.KindClaim
	case explain.KindPV, explain.KindClass:
		return object.Kind
	case explain.KindGroup, explain.KindStatefulSet:
		return explain.KindGroup
	case explain.KindService:
		// A shared load balancer has no link if the Listener could not get a number on it.
		if pool, _ := sharedport.PoolOf(object.Name); pool == "" {
			return object.Kind
		}
	case explain.KindListener, explain.KindPod, explain.KindNode, "":
	default: // It is a route, or what the route attaches to.
		if c.hasRoute() {
			return c.way.RouteAPI.Kind
		}
	}
	return explain.KindListener
}

// withRefusal takes a link that is waiting for the controller. If the controller's write of that object was refused,
// it marks the link with the refusal. The controller reports such a refusal in an Event on the pod, because it could
// not write the status that would otherwise hold it.
//
// created is when the object was made, or zero if it does not exist. An older Event is ignored, because it is about a
// refusal to create the object, and that has ended.
func (c chain) withRefusal(l *Link, created metav1.Time) *Link {
	if event := kube.LastEvent(c.all.events, v1alpha1.ReasonWriteRefused); event != nil && !event.LastTimestamp.Before(&created) {
		if refusal := explain.FromEvent(event); refusal.Object == (explain.Object{Kind: l.Kind, Name: l.Name}) {
			return l.problem(refusal)
		}
	}
	return l
}

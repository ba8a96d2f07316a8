package diagnosis

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file judges the links of a volume's Listener, and of its class, Service and route.

func (c chain) listenerLink() *Link {
	l, live := &Link{Kind: explain.KindListener, Name: c.listenerName}, c.listener.Object
	switch {
	case c.listener.Err != nil:
		return l.unknown(c.listener.Err)
	case live == nil && c.byName:
		return l.problem(volume.ListenerNotFound(c.pod.Namespace, l.Name).WithFix("create it, or %s", c.howToCorrect(v1alpha1.OptionListenerName)))
	case live == nil && c.host != "":
		return l.problem(volume.HostAwaited(c.claimName, c.host))
	case live == nil:
		return l.notMade()
	case live.DeletionTimestamp != nil:
		return l.problem(ownership.ListenerEnding(live))
	case c.ownListener() == nil:
		return c.othersListenerLink(l, live)
	}
	if _, problem := c.expose(); problem != nil && problem.Object.Kind != explain.KindClass {
		return l.problem(problem)
	}
	if problem := exposure.Readiness(live); problem != nil && problem.Reason == exposure.ReasonNotReconciled {
		return c.withRefusal(l.problem(problem), live.CreationTimestamp)
	}
	misfit := cmp.Or(warning.PortMismatches(c.pod, live, c.service.Object)...)
	if problem := warning.OthersClaim(c.pod, c.claimName, c.host); problem != nil {
		return l.problem(problem)
	}
	if problem := cmp.Or(warning.NotSelected(c.pod, live), warning.Intrusion(c.pod, live), misfit); problem != nil && c.byName {
		return l.problem(problem)
	}
	if len(live.Status.IngressAddresses) == 0 {
		return l.ok("exists, and has no address yet")
	}
	return l.ok("%s", exposure.Describe(live.Status.IngressAddresses))
}

// othersListenerLink judges a Listener that has the name which the volume needs, and was not made for it.
func (c chain) othersListenerLink(l *Link, live *v1alpha1.Listener) *Link {
	switch c.standingOf(c.pod, live) {
	case ownership.Stray:
		return l.awaitsController("Listener %q has lost its owner, and has not been adopted yet", l.Name)
	case ownership.Inherited:
		l.partlySeen = true // The controller knows whether that owner is gone.
		return l.awaitsController("Listener %q was made for another pod or claim, and has not been replaced yet", l.Name)
	}
	return l.problem(ownership.ListenerTaken(live))
}

func (c chain) classLink() *Link {
	l := &Link{Kind: explain.KindClass, Name: c.className}
	switch {
	case c.class.Err != nil:
		return l.unknown(c.class.Err)
	case c.class.Object == nil:
		return l.problem(c.withClassFix(c.explainClass(exposure.ClassMissing(c.className))))
	}
	if refusal := exposure.CheckNamespace(c.class.Object, &c.all.namespace); refusal.IsBroken() {
		return l.problem(c.explainClass(refusal))
	}
	// Somebody else's Listener may not fit this class, and that is no fault of the class.
	if c.ownListener() != nil {
		if _, problem := c.expose(); problem != nil && problem.Object.Kind == explain.KindClass {
			return l.problem(problem)
		}
	}
	return l.ok("%s", c.class.Object.Spec.ServiceType)
}

// explainClass adds to a class's problem which classes could be used instead, if the user may list them.
func (c chain) explainClass(problem *explain.Problem) *explain.Problem {
	if c.all.classes.Object == nil {
		return problem
	}
	return cmp.Or(exposure.ExplainClass(c.className, kube.Classes(c.all.classes.Object), &c.all.namespace), problem)
}

// withClassFix gives a missing class a better fix than the controller's, since we know where its name was written.
func (c chain) withClassFix(notFound *explain.Problem) *explain.Problem {
	if c.byName {
		return notFound.WithFix("set spec.className of Listener %q to a class that exists", c.listenerName)
	}
	return notFound.WithFix("create the class, or %s", c.howToCorrect(v1alpha1.OptionListenerClass))
}

// howToCorrect says where an option can be changed.
func (c chain) howToCorrect(option string) string {
	switch claim := c.claim.Object; {
	case c.overrides.ChangesTarget():
		return fmt.Sprintf("correct the pod's annotation %s.%s, and the template that it came from", c.Name, option)
	case claim == nil:
		return fmt.Sprintf("correct %s in the pod's volume, and make the pod again", option)
	case claim.Spec.VolumeName != "":
		return fmt.Sprintf("make the claim and the pod again with another %s", option)
	}
	return fmt.Sprintf("run `kubectl annotate pvc -n %s %s --overwrite %s=NAME`, and correct the template that the claim came from", c.pod.Namespace, c.claimName, option)
}

func (c chain) serviceLink() *Link {
	l, service := &Link{Kind: explain.KindService, Name: v1alpha1.ServiceName(c.listenerName)}, c.service.Object
	switch {
	case c.service.Err != nil:
		return l.unknown(c.service.Err)
	case service == nil:
		return l.notMade()
	case !c.isOwnChild(l, service):
		return l
	case exposure.IsClosed(service): // The Listener's status says why, and addReport adds that.
		return l.waiting(ReasonClosed, "closed by the controller, so it leads to no pod",
			"the controller opens it once nothing lets in more clients than are asked for; "+exposure.CheckController)
	}
	return c.judgeService(l, service, c.way)
}

// isClosed reports whether the controller has closed the volume's Listener.
func (c chain) isClosed() bool {
	return c.service.Object != nil && exposure.IsClosed(c.service.Object)
}

// judgeService lets a way in judge a Service. wanted is as for exposure.WayOfService.
func (c chain) judgeService(l *Link, service *corev1.Service, wanted *exposure.Way) *Link {
	way := exposure.WayOfService(service, wanted)
	if way == nil {
		return l.ok("%s", service.Spec.Type)
	}
	surroundings := c.surroundings()
	surroundings.Service = service
	summary, problem := way.JudgeService(surroundings)
	if problem != nil {
		return l.problem(problem)
	}
	return l.ok("%s", summary)
}

func (c chain) routeLink() *Link {
	api := c.way.RouteAPI
	l := &Link{Kind: api.Kind, Name: v1alpha1.ServiceName(c.listenerName)}
	switch {
	case meta.IsNoMatchError(c.route.Err):
		return l.problem(api.NotInstalled(c.className, l.Name))
	case c.route.Err != nil:
		return l.unknown(c.route.Err)
	case c.route.Missing():
		return l.notMade()
	case !c.isOwnChild(l, c.route.Object):
		return l
	}
	return l.ok("exists")
}

// isOwnChild reports whether a Service or route is the Listener's own, and otherwise says in l what it is.
func (c chain) isOwnChild(l *Link, object metav1.Object) bool {
	owner := c.listener.Object
	if owner == nil { // Without the Listener, only its name can be compared.
		owner = &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Name: c.listenerName}}
	}
	switch standing, problem := ownership.JudgeChild(owner, l.Kind, object); {
	case standing == ownership.Foreign:
		l.problem(problem)
	case standing == ownership.Stray:
		l.awaitsController("%s %q has lost its owner, and has not been adopted yet", l.Kind, l.Name)
	case standing == ownership.Inherited && c.listener.Object != nil:
		l.awaitsController("%s %q is left from an earlier Listener, and has not been replaced yet", l.Kind, l.Name)
	default:
		return true
	}
	return false
}

func (c chain) surroundings() exposure.Surroundings {
	return exposure.Surroundings{
		Service: c.service.Object, Listener: c.listener.Object, ClassName: c.className, Class: c.class.Object,
		Parent: c.parent, Balancers: c.all.balancers, KubeletVersion: c.all.node.OrEmpty().Status.NodeInfo.KubeletVersion,
	}
}

package diagnosis

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file judges the links of a Listener's Service and route.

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

package exposure

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// With same-port, a pod listens on the same port number that clients connect to. So that number is also the Service's
// target port.

// checkSamePort refuses same-port where clients connect to a number that is not the Service's.
func (e *Exposure) checkSamePort() *explain.Problem {
	if !e.listener.Spec.SamePort {
		return nil
	}
	if e.way.RouteAPI != nil {
		return explain.Broken(v1alpha1.ReasonSamePortUnavailable, e.theListener(), "same-port cannot work through a %s, whose port is the router's", e.way.Kind).
			WithFix("drop same-port, or use a class other than %q", e.className)
	}
	for _, p := range e.ports {
		if _, replaced := advertisedPort(e.class, p.Name); replaced {
			return explain.Broken(v1alpha1.ReasonSamePortUnavailable, e.theListener(),
				"same-port cannot work for port %q, which advertisedPorts of ListenerClass %q renumbers", p.Name, e.className).WithFix("drop one of the two")
		}
	}
	return nil
}

// settleTargetPorts sets each target port to the number that clients connect to, if the Listener asks for same-port. It
// returns a problem if a change would send the traffic of a same-port pod to a port on which that pod does not listen.
// bindPorts holds the ports that running pods were told to listen on.
//
// If the API server has not chosen a node port yet, the target port stays unset. The next call sets it, because the
// live Service then has the number.
func (e *Exposure) settleTargetPorts(ports []portManifest, live *corev1.Service, bindPorts map[string]int32) *explain.Problem {
	samePort := e.listener.Spec.SamePort
	for i := range ports {
		p := &ports[i]
		name := ptr.Deref(p.Name, "")
		if samePort {
			p.WithTargetPort(intstr.FromInt32(e.way.clientPort(e, corev1.ServicePort{Port: *p.Port, NodePort: nodePortOf(p, live)})))
		}
		target := ptr.Deref(p.TargetPort, intstr.FromInt32(*p.Port)).IntVal
		listenedOn, current := bindPorts[name], findPort(live, p)
		wasSamePort := bindPort(current) == listenedOn && (current.NodePort == listenedOn || e.publishedSharedPort(name) == listenedOn)
		if listenedOn != 0 && target != listenedOn && (samePort || wasSamePort) {
			return explain.Broken(v1alpha1.ReasonSamePortUnavailable, e.theListener(),
				"running pods listen on %d for port %q, and this change would send their traffic elsewhere", listenedOn, name).
				WithFix("it takes effect once all of them have stopped, so restart them together, or undo it")
		}
		if samePort && target == 0 {
			p.TargetPort = nil
		}
	}
	return nil
}

// publishedSharedPort returns the number that a port has on a shared load balancer according to the status, or zero.
func (e *Exposure) publishedSharedPort(name string) int32 {
	if shared := e.listener.Status.SharedLoadBalancer; shared != nil {
		return shared.Ports[name]
	}
	return 0
}

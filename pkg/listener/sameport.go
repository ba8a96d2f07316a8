package listener

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func (e *Exposure) checkSamePort() *Problem {
	if !e.listener.Spec.SamePort {
		return nil
	}
	if e.kind.Routed() {
		return Problemf(v1alpha1.ReasonSamePortUnavailable,
			"same-port cannot work through a %s, whose port is the router's; drop same-port, or use a class other than %q",
			e.kind, ClassName(e.listener))
	}
	for _, p := range e.ports {
		if _, replaced := e.advertisedPort(p.Name); replaced {
			return Problemf(v1alpha1.ReasonSamePortUnavailable,
				"same-port cannot work for port %q, which advertisedPorts of ListenerClass %q renumbers; drop one of the two",
				p.Name, ClassName(e.listener))
		}
	}
	return nil
}

// settleTargetPorts points each port at its advertised number if the Listener asks for that, and refuses to move
// such a port away from a running pod. held is what those pods were told to listen on.
//
// A node port that the API server has yet to choose is settled by the next call, which has a live Service.
func (e *Exposure) settleTargetPorts(ports []portManifest, live *corev1.Service, held map[string]int32) *Problem {
	for i := range ports {
		p := &ports[i]
		name := ptr.Deref(p.Name, "")
		current := findPort(live, p)
		if e.listener.Spec.SamePort {
			if e.kind == KindNodePort && p.NodePort == nil && current.NodePort == 0 && held[name] != 0 && held[name] != *p.Port {
				p.WithNodePort(held[name])
			}
			front := e.frontPort(corev1.ServicePort{Port: *p.Port, NodePort: ptr.Deref(p.NodePort, current.NodePort)})
			p.WithTargetPort(intstr.FromInt32(front))
		}
		target := ptr.Deref(p.TargetPort, intstr.FromInt32(*p.Port)).IntVal
		wasSamePort := current.NodePort == held[name] && bindPort(current) == held[name]
		if held[name] != 0 && target != held[name] && (e.listener.Spec.SamePort || wasSamePort) {
			return Problemf(v1alpha1.ReasonSamePortUnavailable,
				"running pods listen on %d for port %q, and this change would send their traffic elsewhere; "+
					"it takes effect once all of them have stopped, so restart them together, or undo it", held[name], name)
		}
		if target == 0 && e.listener.Spec.SamePort {
			p.TargetPort = nil
		}
	}
	return nil
}

// findPort returns the live port whose node port p will have: the API server matches by number, then by name.
func findPort(live *corev1.Service, p *portManifest) corev1.ServicePort {
	if live == nil {
		return corev1.ServicePort{}
	}
	for _, same := range []func(corev1.ServicePort) bool{
		func(q corev1.ServicePort) bool { return q.Port == *p.Port && q.Protocol == *p.Protocol },
		func(q corev1.ServicePort) bool { return q.Name == ptr.Deref(p.Name, "") },
	} {
		if i := slices.IndexFunc(live.Spec.Ports, same); i >= 0 {
			return live.Spec.Ports[i]
		}
	}
	return corev1.ServicePort{}
}

package volume

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// choosePorts returns the ports that the volume's Listener should have: those that pods expose, or only those that
// the option "ports" names. pods are sorted oldest first. ClassListener describes inUse.
func (v Volume) choosePorts(pods []*corev1.Pod, inUse *v1alpha1.Listener) ([]v1alpha1.ListenerPort, *explain.Problem) {
	var ports []v1alpha1.ListenerPort
	for _, pod := range pods {
		for _, port := range namePorts(v.exposedPorts(pod, inUse)) {
			ports = v.addPort(ports, v.withNumberInUse(port, inUse), pods)
		}
	}
	if len(v.ports) == 0 {
		return ports, nil
	}
	for _, name := range v.ports {
		if portlist.Index(ports, name) < 0 {
			return nil, invalid(v.placeOf(v1alpha1.OptionPorts), "%s names the port %.80q, and the pod has %s", v1alpha1.OptionPorts, name, portlist.Names(ports))
		}
	}
	return slices.DeleteFunc(ports, func(p v1alpha1.ListenerPort) bool { return !slices.Contains(v.ports, cmp.Or(p.TargetPortName, p.Name)) }), nil
}

// withNumberInUse gives a port the number that it has in the Listener inUse, if running pods rely on that number. They
// do in two cases. With same-port, a pod listens where its volume says, whichever number it declares. And if a rollout
// changed the port's number while addPort could not add a second one, the new pods were told the old number.
func (v Volume) withNumberInUse(port v1alpha1.ListenerPort, inUse *v1alpha1.Listener) v1alpha1.ListenerPort {
	if inUse == nil {
		return port
	}
	i := portlist.Index(inUse.Spec.Ports, port.Name)
	if i < 0 || inUse.Spec.Ports[i].Port == 0 {
		return port
	}
	current := inUse.Spec.Ports[i]
	hasOwnNumber := slices.ContainsFunc(inUse.Spec.Ports, func(p v1alpha1.ListenerPort) bool { return p.Port == port.Port && p.TargetPortName == port.Name })
	wasToldOldNumber := current.TargetPortName == port.Name && !hasOwnNumber
	if v.samePort || wasToldOldNumber {
		port.Port, port.TargetPortName = current.Port, current.TargetPortName
	}
	return port
}

// addPort adds one port of a pod to ports, which holds those of the older pods that share its claim.
//
// A rollout may change a port's number, so that "http" is 8080 in the old pod and 9090 in the new one. The Listener
// then exposes both numbers. Both target the port name "http", so either number reaches either pod. The new pod is told
// the second number, because the first is removed when the old pod has gone.
func (v Volume) addPort(ports []v1alpha1.ListenerPort, port v1alpha1.ListenerPort, pods []*corev1.Pod) []v1alpha1.ListenerPort {
	i := portlist.Index(ports, port.Name)
	if i < 0 {
		return append(ports, port)
	}
	ports[i].TargetPortName = cmp.Or(ports[i].TargetPortName, port.TargetPortName)
	second := v1alpha1.ListenerPort{Name: portlist.NumberedName(port.Port), Port: port.Port, Protocol: port.Protocol}
	renumbered := ports[i].Protocol == port.Protocol && ports[i].Port != port.Port
	if renumbered && v.samePort {
		return ports
	}
	if renumbered && !v.isShadowed(port.Name, pods) {
		ports[i].TargetPortName, second.TargetPortName = port.Name, port.Name
		if _, fixed := v.nodePorts[port.Name]; fixed {
			return ports // Clients know only the fixed node port, and that stays when the number behind it changes.
		}
	}
	if slices.ContainsFunc(ports, func(p v1alpha1.ListenerPort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
		return ports
	}
	if portlist.Index(ports, second.Name) >= 0 {
		second.Name = portlist.WithProtocol(second.Name, port.Protocol)
	}
	return append(ports, second)
}

// isShadowed reports whether a port's name cannot be a Service's target. Kubernetes takes a pod's first port of that name,
// and in one of pods that is a port which the volume leaves out.
func (v Volume) isShadowed(name string, pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		declared, candidates := ContainerPorts(pod), v.candidates(pod)
		first := slices.IndexFunc(declared, func(p corev1.ContainerPort) bool { return p.Name == name })
		meant := slices.IndexFunc(candidates, func(p PodPort) bool { return p.Name == name && p.byRule })
		return meant >= 0 && candidates[meant].ContainerPort != declared[first]
	})
}

// namePorts gives every distinct port a distinct name. If a port has no name, or its name is taken, it is named after
// its number.
func namePorts(declared []corev1.ContainerPort) []v1alpha1.ListenerPort {
	var ports []v1alpha1.ListenerPort
	for _, c := range declared {
		protocol := cmp.Or(c.Protocol, corev1.ProtocolTCP)
		numbered := portlist.NumberedName(c.ContainerPort)
		names := []string{c.Name, numbered, portlist.WithProtocol(numbered, string(protocol))}
		if protocol != corev1.ProtocolTCP && slices.ContainsFunc(declared, func(d corev1.ContainerPort) bool {
			return d.Name == "" && d.ContainerPort == c.ContainerPort && cmp.Or(d.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
		}) {
			names[1] = "" // The TCP port gets the name "port-<number>", even if it is declared later.
		}
		for _, name := range names {
			port := v1alpha1.ListenerPort{Name: name, Port: c.ContainerPort, Protocol: string(protocol)}
			if slices.Contains(ports, port) {
				break
			}
			if name != "" && portlist.Index(ports, name) < 0 {
				ports = append(ports, port)
				break
			}
		}
	}
	return ports
}

// ContainerPorts returns the ports of all of a pod's containers.
func ContainerPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		ports = append(ports, c.Ports...)
	}
	return ports
}

// DeclaresPort reports whether a pod declares a port. name is the port's name in the Listener.
func DeclaresPort(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(ContainerPorts(pod), func(p corev1.ContainerPort) bool {
		numbered := portlist.NumberedName(p.ContainerPort)
		return p.Name == name || name == numbered || strings.HasPrefix(name, numbered+"-")
	})
}

// Renumber adapts an entry to a pod while a rollout is changing a port's number. The Listener then has both numbers
// (see addPort). The pod finds only one of them in its entry, under the port's usual name: the one that stays exposed
// for as long as that pod exists.
func Renumber(entry *v1alpha1.PodListener, pod *corev1.Pod, l *v1alpha1.Listener, class *v1alpha1.ListenerClass) {
	if l.Spec.SamePort || !slices.ContainsFunc(l.Spec.Ports, func(p v1alpha1.ListenerPort) bool { return p.TargetPortName != "" }) {
		return
	}
	*entry = *entry.DeepCopy() // The entry shares its addresses with the Listener's status.
	declared := ContainerPorts(pod)
	for _, port := range l.Spec.Ports {
		name := port.TargetPortName
		i := slices.IndexFunc(declared, func(p corev1.ContainerPort) bool { return p.Name == name })
		if name == "" || i < 0 {
			continue
		}
		if _, isPort := entry.BindPorts[name]; !isPort || name == port.Name {
			entry.BindPorts[port.Name] = declared[i].ContainerPort
			continue
		}
		delete(entry.BindPorts, port.Name)
		for _, a := range entry.IngressAddresses {
			if number, ok := a.Ports[port.Name]; ok && port.Port == declared[i].ContainerPort && !exposure.AdvertisesPort(class, name) {
				a.Ports[name] = number
			}
			delete(a.Ports, port.Name)
		}
	}
}

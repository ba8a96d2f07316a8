package volume

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file decides which of a pod's ports a volume by class exposes without the option "ports": those of the containers
// that mount it. A container that a webhook has injected does not. If none of those declares a port, as when only an init
// container reads the volume, it exposes those of all containers but a mesh's proxy.
//
// A pod that was started by Stackable's operator or by an earlier release may have other ports. It keeps them, and its
// successor follows the rule.

// PodPort is a port of a pod's container or native sidecar.
type PodPort struct {
	corev1.ContainerPort

	Container   string
	OfMeshProxy bool

	ofNativeSidecar bool
	byRule          bool // A new pod exposes it, or can choose it with the option "ports".
}

// Number returns the number that the container listens on.
func (p PodPort) Number() int32 { return p.ContainerPort.ContainerPort }

// candidates returns the ports of a pod's containers and native sidecars. Those of a mesh's proxy come last, so that a
// name which the server uses too means the server's port.
func (v Volume) candidates(pod *corev1.Pod) []PodPort {
	volumes := v.namesIn(pod)
	var ports, ofProxies []PodPort
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		isInit := i >= len(pod.Spec.Containers)
		if isInit && ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			continue
		}
		mounts := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(volumes, m.Name) })
		for _, declared := range c.Ports {
			port := PodPort{ContainerPort: declared, Container: c.Name, OfMeshProxy: isMeshProxy(pod, c), ofNativeSidecar: isInit, byRule: mounts || len(v.ports) > 0}
			if port.OfMeshProxy {
				ofProxies = append(ofProxies, port)
			} else {
				ports = append(ports, port)
			}
		}
	}
	ports = append(ports, ofProxies...)
	if !slices.ContainsFunc(ports, func(p PodPort) bool { return p.byRule }) {
		for i := range ports {
			ports[i].byRule = !ports[i].OfMeshProxy
		}
	}
	return ports
}

// namesIn returns the names that a pod has for the volume. The pods that share a claim need not agree on them.
func (v Volume) namesIn(pod *corev1.Pod) []string {
	var names []string
	for _, declared := range pod.Spec.Volumes {
		if ClaimName(pod, declared) == v.Listener || IsInline(declared) && InlineListenerName(pod.Name, declared.Name) == v.Listener {
			names = append(names, declared.Name)
		}
	}
	return names
}

// exposedPorts returns the ports that one pod brings to the volume's Listener. ClassListener describes inUse.
func (v Volume) exposedPorts(pod *corev1.Pod, inUse *v1alpha1.Listener) []corev1.ContainerPort {
	held, running := v.heldPorts(pod, inUse)
	exposed, _ := v.split(pod, held, running)
	ports := make([]corev1.ContainerPort, len(exposed))
	for i, p := range exposed {
		ports[i] = p.ContainerPort
	}
	return ports
}

// heldPorts returns those ports of a Listener that a pod has been given, and whether it has been given its address at
// all. A pod's entry tells, because the Listener of a shared claim also has the ports of the pod's predecessors.
func (v Volume) heldPorts(pod *corev1.Pod, l *v1alpha1.Listener) (held []v1alpha1.ListenerPort, running bool) {
	if l == nil {
		return nil, false
	}
	for _, name := range v.namesIn(pod) {
		if entry := v.Given[pod.UID].Listeners[name]; len(entry.IngressAddresses) > 0 {
			return slices.DeleteFunc(slices.Clone(l.Spec.Ports), func(p v1alpha1.ListenerPort) bool {
				return entry.BindPorts[p.Name] == 0 && entry.IngressAddresses[0].Ports[p.Name] == 0 // Stackable writes no bindPorts.
			}), true
		}
	}
	return l.Spec.Ports, podstate.Started(pod)
}

// split divides a pod's ports into those that it exposes and the rest. A running pod keeps the ports that it holds. It
// gains none of a native sidecar or a proxy, which whoever started it may have left out.
func (v Volume) split(pod *corev1.Pod, held []v1alpha1.ListenerPort, running bool) (exposed, rest []PodPort) {
	candidates := v.candidates(pod)
	taken := slices.DeleteFunc(slices.Clone(candidates), func(p PodPort) bool {
		return !p.byRule || running && len(v.ports) == 0 && (p.ofNativeSidecar || p.OfMeshProxy)
	})
	for _, p := range candidates {
		switch {
		case slices.Contains(taken, p):
			exposed = append(exposed, p)
		case running && slices.ContainsFunc(held, func(q v1alpha1.ListenerPort) bool { return v.isThereFor(q, p, taken) }):
			exposed, taken = append(exposed, p), append(taken, p)
		default:
			rest = append(rest, p)
		}
	}
	return exposed, rest
}

// isThereFor reports whether a Listener has the port q because of a pod's port p, and not because of one of others. Two
// containers may declare the same name, or the same number.
func (v Volume) isThereFor(q v1alpha1.ListenerPort, p PodPort, others []PodPort) bool {
	named := func(p PodPort) bool { return q.Name == cmp.Or(p.Name, portlist.NumberedName(p.Number())) }
	numbered := func(p PodPort) bool {
		return q.Port == p.Number() && cmp.Or(corev1.Protocol(q.Protocol), corev1.ProtocolTCP) == cmp.Or(p.Protocol, corev1.ProtocolTCP)
	}
	// The number says nothing if it is unknown, or may be that of an earlier pod (see withNumberInUse).
	onlyNameCounts := q.Port == 0 || v.samePort || q.TargetPortName != ""
	exact := func(p PodPort) bool { return named(p) && numbered(p) }
	near := func(p PodPort) bool { return numbered(p) || named(p) && onlyNameCounts }
	return exact(p) && !slices.ContainsFunc(others, exact) || near(p) && !slices.ContainsFunc(others, near)
}

// onlyFor returns the ports that a Listener has only because of rest.
func (v Volume) onlyFor(l *v1alpha1.Listener, exposed, rest []PodPort) []v1alpha1.ListenerPort {
	return slices.DeleteFunc(slices.Clone(l.Spec.Ports), func(q v1alpha1.ListenerPort) bool {
		return !slices.ContainsFunc(rest, func(p PodPort) bool { return v.isThereFor(q, p, exposed) })
	})
}

// PortsLeftOut returns the ports of a pod that the rule leaves out. There are none for a volume that has the option
// "ports", or no class. Of v, it needs only Options and Listener.
func (v Volume) PortsLeftOut(pod *corev1.Pod) []PodPort {
	if v.Class == "" {
		return nil
	}
	exposed, rest := v.split(pod, nil, false)
	return slices.DeleteFunc(rest, func(p PodPort) bool {
		return slices.ContainsFunc(exposed, func(e PodPort) bool { return e.ContainerPort == p.ContainerPort })
	})
}

// PortsToLose returns the ports that the volume's live Listener has for a pod, and will not have for a successor with the
// same containers. Of v, it needs only Options and Listener.
func (v Volume) PortsToLose(pod *corev1.Pod, l *v1alpha1.Listener) []v1alpha1.ListenerPort {
	if v.Class == "" {
		return nil
	}
	exposed, rest := v.split(pod, nil, false)
	return v.onlyFor(l, exposed, rest)
}

// HideKeptPorts removes from a pod's entry the ports that the pod leaves out, and that its Listener has for another pod of
// a shared claim. The pod would otherwise hold them too, and they would outlast every rollout.
func (v Volume) HideKeptPorts(entry *v1alpha1.PodListener, pod *corev1.Pod, l *v1alpha1.Listener) {
	if v.Class == "" {
		return
	}
	held, running := v.heldPorts(pod, l)
	exposed, rest := v.split(pod, held, running)
	for _, port := range v.onlyFor(l, exposed, rest) {
		*entry = *entry.DeepCopy() // The entry shares its addresses with the Listener's status.
		delete(entry.BindPorts, port.Name)
		for _, a := range entry.IngressAddresses {
			delete(a.Ports, port.Name)
		}
	}
}

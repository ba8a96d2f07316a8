package exposure

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// KindHostPort is the way in through a port that a pod has on its own node, either as a hostPort or because the pod is on
// the host's network. The pod decides the numbers, so two pods of one Listener may have different ones.
const KindHostPort Kind = "HostPort"

var hostPortWay = Way{
	Kind:    KindHostPort,
	OnNodes: true,
	Trial: Trial{HostPort: true, IfUnreachable: "admit this machine to the nodes in your firewall, and check that the cluster's network plugin " +
		"supports hostPort; if the nodes have another address that it can reach, choose that with nodeAddress or preferredAddressType in the class"},
	chosenBy:    func(class *v1alpha1.ListenerClassSpec) bool { return class.HostPorts },
	serviceType: corev1.ServiceTypeClusterIP,
	rules:       hostPortRules{},
}

type hostPortRules struct{ usualRules }

// findEndpoints returns an address for each pod that the Listener serves, in order of node name and then of pod name.
func (hostPortRules) findEndpoints(e *Exposure, o Observed) endpoints {
	podsOn := map[string][]*corev1.Pod{}
	for _, pod := range slices.SortedFunc(slices.Values(o.Pods), byName) {
		podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
	}
	var found endpoints
	for _, node := range slices.CompactFunc(slices.SortedFunc(slices.Values(o.Nodes), byName), sameName) {
		if len(podsOn[node.Name]) == 0 {
			found.ofPods = append(found.ofPods, e.lastHostAddresses(node, o.Service)...)
		}
		for _, pod := range podsOn[node.Name] {
			own, problem := e.hostAddress(Placement{Pod: pod, Node: node}, o.Service)
			if problem == nil {
				found.ofPods = append(found.ofPods, own)
			}
			found.noHost = cmp.Or(found.noHost, problem)
		}
	}
	found.ofPods = withoutDuplicates(found.ofPods)
	// A pod without a host port never starts, so it is never among those that are served. Only a volume's own Listener
	// reports such a pod. A Listener that pods join by name may still work for the others.
	if e.listener.Annotations[v1alpha1.AnnotationPod] != "" {
		for _, at := range o.Starting {
			_, problem := e.hostAddress(at, o.Service)
			found.noHost = cmp.Or(found.noHost, problem)
		}
	}
	if len(found.ofPods) == 0 && found.noHost == nil {
		found.noHost = e.waitingForPods()
	}
	return found
}

func sameName(a, b *corev1.Node) bool { return a.Name == b.Name }

// withoutDuplicates keeps the first of the addresses that have the same host and ports. Pods on different nodes have
// those if the class gives them all one advertisedHost.
func withoutDuplicates(addresses []v1alpha1.IngressAddress) []v1alpha1.IngressAddress {
	seen := map[string]bool{}
	return slices.DeleteFunc(addresses, func(a v1alpha1.IngressAddress) bool {
		key := a.Address + " " + portlist.Summary(a.Ports)
		duplicate := seen[key]
		seen[key] = true
		return duplicate
	})
}

// lastHostAddresses returns what the status has for a node that a volume is pinned to, and whose pod is away. Only the
// pod could tell the ports, and the address must not vanish from the status at each restart.
func (e *Exposure) lastHostAddresses(node *corev1.Node, service *corev1.Service) []v1alpha1.IngressAddress {
	host, problem := e.nodeHost(node, service)
	if problem != nil || e.listener.Status.Type != string(KindHostPort) {
		return nil
	}
	var last []v1alpha1.IngressAddress
	for _, a := range e.listener.Status.IngressAddresses {
		if a.Address == host {
			last = append(last, *a.DeepCopy())
		}
	}
	return last
}

// hostAddress returns the address of a pod's node, with the pod's ports there. It leaves out a port that cannot be
// reached on the node, and returns a problem if that leaves none.
func (e *Exposure) hostAddress(at Placement, service *corev1.Service) (v1alpha1.IngressAddress, *explain.Problem) {
	host, problem := e.nodeHost(at.Node, service)
	if problem != nil {
		return v1alpha1.IngressAddress{}, problem
	}
	ports, servicePorts := map[string]int32{}, e.livePorts(service)
	var lacking []string
	var boundElsewhere *explain.Problem
	for _, name := range slices.Sorted(maps.Keys(servicePorts)) {
		port := servicePorts[name]
		mappings := hostMappings(at.Pod, name, port)
		i := slices.IndexFunc(mappings, func(m corev1.ContainerPort) bool { return mayAnswerAt(m.HostIP, host, at.Node) })
		switch {
		case len(mappings) == 0:
			lacking = append(lacking, fmt.Sprintf("%s (%s/%s)", name, port.TargetPort.String(), port.Protocol))
		case i < 0:
			boundElsewhere = explain.Broken(v1alpha1.ReasonInvalidPorts, explain.Pod(at.Pod.Name),
				"port %q of pod %q has the hostIP %s, so it does not answer at the node's address %s", name, at.Pod.Name, mappings[0].HostIP, host).
				WithFix("remove hostIP, or choose that address with nodeAddress in ListenerClass %q", e.className)
		case e.listener.Spec.SamePort && mappings[i].HostPort != mappings[i].ContainerPort:
			return v1alpha1.IngressAddress{}, explain.Broken(v1alpha1.ReasonSamePortUnavailable, explain.Pod(at.Pod.Name),
				"same-port cannot work for port %q of pod %q, which has the containerPort %d and the hostPort %d", name, at.Pod.Name, mappings[i].ContainerPort, mappings[i].HostPort).
				WithFix("give both the same number, or drop same-port")
		default:
			ports[name] = mappings[i].HostPort
		}
	}
	if len(ports) == 0 {
		return v1alpha1.IngressAddress{}, cmp.Or(boundElsewhere, e.noHostPort(at.Pod, lacking))
	}
	return newAddress(host, e.advertise(ports)), nil
}

func (e *Exposure) noHostPort(pod *corev1.Pod, ports []string) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonInvalidPorts, explain.Pod(pod.Name),
		"ListenerClass %q publishes host ports, and pod %q has no hostPort for %s", e.className, pod.Name, explain.List(ports)).
		WithFix("give such a port in spec.containers a hostPort, or set hostNetwork: true, and make the pod again; or use another class")
}

// hostMappings returns the ports of the node that lead to the same port of a pod as a port of the Service does. A pod may
// map one port several times. The mapping that has the port's name then comes first.
func hostMappings(pod *corev1.Pod, name string, port corev1.ServicePort) []corev1.ContainerPort {
	target, containers := port.TargetPort, pod.Spec.Containers // kubelet ignores the hostPort of a native sidecar.
	if pod.Spec.HostNetwork {
		if target.Type == intstr.Int { // The pod need not declare the port.
			return []corev1.ContainerPort{{ContainerPort: target.IntVal, HostPort: target.IntVal}}
		}
		containers = slices.Concat(containers, pod.Spec.InitContainers)
	}
	var named, others []corev1.ContainerPort
	for _, container := range containers {
		for _, p := range container.Ports {
			if pod.Spec.HostNetwork {
				p.HostPort, p.HostIP = p.ContainerPort, ""
			}
			isTarget := target == intstr.FromInt32(p.ContainerPort) || target == intstr.FromString(p.Name)
			switch {
			case !isTarget || p.HostPort == 0 || cmp.Or(p.Protocol, corev1.ProtocolTCP) != port.Protocol:
			case p.Name == name:
				named = append(named, p)
			default:
				others = append(others, p)
			}
		}
	}
	return append(named, others...)
}

// mayAnswerAt reports whether a host port that is bound to hostIP may be reachable at host, the published address of
// node. It says no only where that is certain, because a name or a public IP may lead to any of the node's IPs.
//
// The hostIP itself is never published. A pod's author can write any IP there, and it would end up in certificates.
func mayAnswerAt(hostIP, host string, node *corev1.Node) bool {
	bound, err := netip.ParseAddr(hostIP)
	if err != nil {
		return true
	}
	if bound.IsLoopback() {
		return false
	}
	if !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: host}) {
		return true
	}
	published, _ := netip.ParseAddr(host)
	return bound == published || bound.IsUnspecified() && bound.Is4() == published.Is4()
}

// fitEntry gives a pod the address of its own node, with its own ports.
func (hostPortRules) fitEntry(e *Exposure, entry *v1alpha1.PodListener, service *corev1.Service, at Placement) (bool, *explain.Problem) {
	if at.Pod == nil {
		return false, explain.Broken(v1alpha1.ReasonInvalidPorts, e.theClass(), "ListenerClass %q publishes the host ports of each pod, and the pod is not known", e.className).
			WithFix("read the entry from the pod's PodListeners")
	}
	own, problem := e.hostAddress(at, service)
	if problem != nil {
		return false, problem
	}
	placeOnNode(entry, at.Node, own)
	return true, nil
}

func (hostPortRules) JudgeService(Surroundings) (string, *explain.Problem) {
	return "ClusterIP; clients connect to the pod's host ports instead", nil
}

// entriesHoldHostPorts reports whether the ports in the entries of a Listener's running pods are host ports. Such an entry
// looks just like one with node ports, so only the Listener's status can tell.
func (e *Exposure) entriesHoldHostPorts() bool { return e.listener.Status.Type == string(KindHostPort) }

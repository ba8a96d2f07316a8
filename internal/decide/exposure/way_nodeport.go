package exposure

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// KindNodePort is the way in through a port that Kubernetes opens on every node. Each pod advertises its own node.
const KindNodePort Kind = "NodePort"

var nodePortWay = Way{
	Kind:    KindNodePort,
	OnNodes: true,
	Trial: Trial{IfUnreachable: "admit this machine to the nodes' ports, usually 30000 to 32767, in your firewall; " +
		"if the nodes have another address that it can reach, choose that with nodeAddress or preferredAddressType in the class"},
	chosenBy:    func(class *v1alpha1.ListenerClassSpec) bool { return class.ServiceType == v1alpha1.ServiceTypeNodePort },
	serviceType: corev1.ServiceTypeNodePort,
	rules:       nodePortRules{},
}

type nodePortRules struct{ usualRules }

func (nodePortRules) shapeService(e *Exposure, spec *serviceSpec) {
	e.setFixedNodePorts(spec)
	e.setTrafficPolicy(spec)
}

func (nodePortRules) finishService(e *Exposure, spec *serviceSpec, live *corev1.Service, promises Promises) *explain.Problem {
	if *spec.Type == corev1.ServiceTypeClusterIP {
		return explain.Broken(v1alpha1.ReasonInvalidOverrides, e.theListener(),
			"an override sets spec.type to ClusterIP, which leaves the NodePort class %q no port to publish", e.className).
			WithFix("remove it, or use another class")
	}
	if problem := e.settleNodePorts(spec, live, promises); problem != nil || !e.listener.Spec.SamePort {
		return problem
	}
	// With same-port, running pods listen on the node port. A new Service must ask for that very number.
	for i := range spec.Ports {
		p := &spec.Ports[i]
		listenedOn := promises.BindPorts[ptr.Deref(p.Name, "")]
		if nodePortOf(p, live) == 0 && listenedOn != 0 && listenedOn != *p.Port {
			p.WithNodePort(listenedOn)
		}
	}
	return nil
}

func (nodePortRules) clientPort(_ *Exposure, port corev1.ServicePort) int32 { return port.NodePort }

func (nodePortRules) findEndpoints(e *Exposure, o Observed) endpoints {
	found := endpoints{ports: e.clientPorts(o.Service)}
	if len(o.Nodes) == 0 {
		// A pod does not start on a node that has no address, so to say that the Listener waits for pods would hide the cause.
		for _, at := range o.Starting {
			_, problem := e.nodeHost(at.Node, o.Service)
			found.noHost = cmp.Or(found.noHost, problem)
		}
		found.noHost = cmp.Or(found.noHost, e.waitingForPods())
	}
	for _, node := range slices.SortedFunc(slices.Values(o.Nodes), byName) {
		host, problem := e.nodeHost(node, o.Service)
		if problem == nil {
			found.hosts = append(found.hosts, host)
		}
		found.noHost = cmp.Or(found.noHost, problem)
	}
	found.hosts = address.KeepOrder(nil, found.hosts) // It drops duplicates.
	return found
}

// recordPorts stores the Service's node ports in the status. While there is no Service, the stored ones stay, so that
// the next Service can ask for them again.
func (nodePortRules) recordPorts(e *Exposure, status *v1alpha1.ListenerStatus, service *corev1.Service) {
	if service != nil {
		status.NodePorts, status.FormerNodePorts = e.clientPorts(service), nil
		status.PortSummary = portlist.Summary(status.NodePorts) // They are known before a pod gives the Listener an address.
	}
}

// publishedNodePorts returns the node ports in the Listener's status and in the entries of its running pods. The entries
// matter when a Listener is deleted and made again, because its status is then lost.
func (e *Exposure) publishedNodePorts(entries []v1alpha1.PodListener) map[string]int32 {
	published := map[string]int32{}
	for _, entry := range entries {
		if entry.Scope != v1alpha1.ScopeNode || len(entry.IngressAddresses) == 0 || e.entriesHoldHostPorts() {
			continue
		}
		for name, number := range entry.IngressAddresses[0].Ports {
			if _, replaced := advertisedPort(e.class, name); !replaced {
				published[name] = number
			}
		}
	}
	maps.Copy(published, e.listener.Status.FormerNodePorts)
	maps.Copy(published, e.listener.Status.NodePorts)
	return published
}

// retireNodePorts remembers the node ports of a Listener that now has another way in, in case it changes back.
func retireNodePorts(status *v1alpha1.ListenerStatus) {
	if len(status.NodePorts) > 0 {
		status.FormerNodePorts, status.NodePorts = status.NodePorts, nil
	}
}

// fitEntry gives a pod the address of its own node.
func (nodePortRules) fitEntry(e *Exposure, entry *v1alpha1.PodListener, service *corev1.Service, at Placement) (bool, *explain.Problem) {
	ports := e.clientPorts(service)
	if !maps.Equal(ports, e.listener.Status.NodePorts) || e.listener.Spec.SamePort && !maps.Equal(ports, entry.BindPorts) {
		return false, nil
	}
	// If the API server has refused a fixed node port, the Service still has another number for that port. The pod
	// asked for the fixed one, so it must not advertise the other.
	lacksFixedPort := func(p v1alpha1.ListenerPort) bool { return p.NodePort != nil && ports[p.Name] != *p.NodePort }
	if e.blockingProblem() != nil && slices.ContainsFunc(e.ports, lacksFixedPort) {
		return false, nil
	}
	host, problem := e.nodeHost(at.Node, service)
	if problem != nil {
		return false, problem
	}
	placeOnNode(entry, at.Node, newAddress(host, e.advertise(ports)))
	return true, nil
}

package exposure

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	decide "github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// report is what `exposure` prints. Its lists are never null.
type report struct {
	Complete bool       `json:"complete"`
	Unread   []unread   `json:"unread"`
	Ports    []openPort `json:"ports"`
}

// unread is a kind of object that could not be listed.
type unread struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// openPort is a door, and what is behind it.
type openPort struct {
	Namespace string      `json:"namespace"`
	Workloads []reference `json:"workloads"`
	Listener  string      `json:"listener,omitempty"` // empty if the Listener is gone
	Class     string      `json:"class,omitempty"`
	Object    reference   `json:"object"` // the Service, route or pod that opens the port

	decide.Door

	Advertised  []string `json:"advertised,omitempty"` // what clients are told, if that is not the door's own address and port
	Closed      bool     `json:"closed,omitempty"`
	Spare       bool     `json:"spare,omitempty"`
	Certificate bool     `json:"certificate"`
	Mounted     bool     `json:"mounted"`
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (o *objects) report() report {
	r := report{Complete: len(o.unread) == 0, Unread: append([]unread{}, o.unread...), Ports: []openPort{}}
	for _, service := range o.services {
		r.Ports = append(r.Ports, o.portsOfService(service)...)
	}
	for _, route := range o.routes {
		r.Ports = append(r.Ports, o.portsOfRoute(route)...)
	}
	for pod := range o.mounts {
		r.Ports = append(r.Ports, o.portsOfPod(pod)...)
	}
	r.Ports = append(r.Ports, o.portsOfStatuses(r.Ports)...)
	// The ports of one object keep their order.
	slices.SortStableFunc(r.Ports, func(a, b openPort) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), group.CompareNames(a.subject(), b.subject()), group.CompareNames(a.Listener, b.Listener),
			cmp.Compare(a.Object.Kind, b.Object.Kind), group.CompareNames(a.Object.Name, b.Object.Name))
	})
	return r
}

func (o *objects) portsOfService(service *corev1.Service) []openPort {
	key, object := client.ObjectKeyFromObject(service), reference{"Service", service.Name}
	listener, ours := listenerOf(service)
	shared, pool := sharedport.IsBalancer(service) || o.numbers[key] != nil, ""
	if shared {
		listener.Name = ""
		pool, _ = sharedport.PoolOf(service.Name)
	} else if !ours {
		return nil
	}
	var ports []openPort
	for _, port := range service.Spec.Ports {
		doors, targets := decide.DoorsOfPort(service, port, shared), o.targets(key, &port.Name)
		holder, selecting, portName := listener, service, port.Name
		if l := o.numbers[key][port.Port]; l != nil {
			holder = listenerKey(l.Namespace, l.Name)
			selecting, portName = o.serviceOf(holder), sharedPortName(l, port)
		}
		p := o.behind(holder, object, targets)
		p.Class, p.Spare = cmp.Or(p.Class, pool), shared && p.Listener == "" && o.leadsNowhere(targets)
		p.Closed = selecting != nil && decide.IsClosed(selecting) && o.leadsNowhere(targets)
		for i := range doors {
			doors[i].PortName = portName
		}
		ports = append(ports, o.through(p, doors)...)
	}
	check := o.behind(listener, object, nil)
	check.Class, check.Certificate = cmp.Or(check.Class, pool), false
	return append(ports, o.through(check, decide.DoorsOfHealthCheck(service))...)
}

// sharedPortName returns a Listener's own name for its port on a shared load balancer.
func sharedPortName(l *v1alpha1.Listener, port corev1.ServicePort) string {
	numbers := l.Status.SharedLoadBalancer.Ports
	for _, portName := range slices.Sorted(maps.Keys(numbers)) {
		if numbers[portName] == port.Port && portlist.ProtocolOf(l, portName) == string(port.Protocol) {
			return portName
		}
	}
	return port.Name
}

// portsOfRoute also takes somebody else's route, if it leads to a Service of ours.
func (o *objects) portsOfRoute(route decide.Object) []openPort {
	doors, backends := decide.DoorsOfRoute(route, o.gateways)
	listener, ours := listenerOf(route)
	var targets []name
	closed := len(backends) > 0
	for _, backend := range backends {
		service := o.services[backend]
		if service != nil && !ours {
			listener, ours = listenerOf(service)
		}
		targets, closed = append(targets, o.targets(backend, nil)...), closed && service != nil && decide.IsClosed(service)
	}
	if !ours || len(doors) == 0 {
		return nil
	}
	p := o.behind(listener, reference{string(doors[0].Way), route.GetName()}, targets)
	p.Namespace, p.Closed = route.GetNamespace(), closed && o.leadsNowhere(targets)
	return o.through(p, doors)
}

// portsOfPod never finds a port closed, because a host port goes around the Service.
func (o *objects) portsOfPod(pod name) []openPort {
	var services []*corev1.Service
	for _, listener := range o.mounts[pod] {
		if service := o.serviceOf(listener); service != nil {
			services = append(services, service)
		}
	}
	// Of a pod's several Listeners, one that publishes the ports of nodes is the likely reason for a host port.
	onNodes := slices.IndexFunc(o.mounts[pod], func(listener name) bool {
		return o.listeners[listener] != nil && wayOf(o.listeners[listener]).Trial.HostPort
	})
	p := o.withPods(o.mounts[pod][max(onNodes, 0)], reference{"Pod", pod.Name}, []name{pod})
	return o.through(p, decide.DoorsOfPod(o.pods[pod], services))
}

// portsOfStatuses believes the status of a Listener whose way in is not among the ports found, if its door may be one that we cannot
// see: an object that could not be read, or somebody's proxy to which the advertisedHost of a ClusterIP class leads.
func (o *objects) portsOfStatuses(found []openPort) []openPort {
	explained := map[name]bool{}
	for _, p := range found {
		// Another port, such as a host port or an externalIP, may be open beside the way in that the status names.
		if key := listenerKey(p.Namespace, p.Listener); o.listeners[key] != nil && o.listeners[key].Status.Type == string(p.Way) {
			explained[key] = true
		}
	}
	var ports []openPort
	for key, l := range o.listeners {
		if service := o.serviceOf(key); service != nil && !explained[key] && (len(o.unread) > 0 || wayOf(l).Trial.InsideOnly) {
			ports = append(ports, o.through(o.behind(key, reference{"Listener", l.Name}, nil), decide.DoorsOfStatus(l, service))...)
		}
	}
	return ports
}

// wayOf returns the way in that a Listener's status names, or an empty one.
func wayOf(l *v1alpha1.Listener) *decide.Way {
	return cmp.Or(decide.WayNamed(decide.Kind(l.Status.Type)), &decide.Way{})
}

// behind describes what a door of an object leads to: its targets, and the pods of its Listener, which may be yet to start.
func (o *objects) behind(listener name, object reference, targets []name) openPort {
	return o.withPods(listener, object, slices.Concat(targets, o.mounters[listener]))
}

func (o *objects) withPods(listener name, object reference, pods []name) openPort {
	p := openPort{Namespace: listener.Namespace, Object: object, Workloads: []reference{}, Mounted: len(pods) > 0, Certificate: len(pods) > 0}
	if l := o.listeners[listener]; l != nil {
		// The live objects were written for the class in the status, even if the spec has named another since.
		p.Listener, p.Class = l.Name, cmp.Or(l.Status.FormerClassName, l.Status.ClassName, decide.ClassName(l))
	}
	for _, pod := range pods {
		p.Certificate = p.Certificate && o.certified[[2]name{pod, listener}]
		if workload := workloadOf(pod.Name, o.pods[pod]); workload.Name != "" && !slices.Contains(p.Workloads, workload) {
			p.Workloads = append(p.Workloads, workload)
		}
	}
	slices.SortFunc(p.Workloads, func(a, b reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), group.CompareNames(a.Name, b.Name))
	})
	return p
}

// workloadOf asks only the pod, which may be nil. A Deployment names its ReplicaSets after itself and the pods' hash.
func workloadOf(podName string, pod *corev1.Pod) reference {
	if pod == nil || metav1.GetControllerOfNoCopy(pod) == nil {
		return reference{"Pod", podName}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if deployment, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		return reference{"Deployment", deployment}
	}
	return reference{owner.Kind, owner.Name}
}

// through returns a copy of p for each door.
func (o *objects) through(p openPort, doors []decide.Door) []openPort {
	var ports []openPort
	for _, door := range doors {
		p.Door, p.Advertised = door, advertised(o.listeners[listenerKey(p.Namespace, p.Listener)], door)
		if p.Closed {
			p.Admitted, p.SourceRanges, p.Annotations = decide.AdmitsNobody, nil, nil
		}
		ports = append(ports, p)
	}
	return ports
}

// advertised returns the endpoints that a Listener publishes for a door of its way in, unless the door's own is among them.
func advertised(l *v1alpha1.Listener, door decide.Door) []string {
	if l == nil || l.Status.Type != string(door.Way) {
		return nil
	}
	var endpoints []string
	for _, a := range l.Status.IngressAddresses {
		for _, portName := range slices.Sorted(maps.Keys(a.Ports)) {
			if a.Address == door.Address && a.Ports[portName] == door.Port {
				return nil
			}
			if portName == cmp.Or(door.PortName, portName) {
				endpoints = append(endpoints, net.JoinHostPort(a.Address, strconv.Itoa(int(a.Ports[portName]))))
			}
		}
	}
	return endpoints
}

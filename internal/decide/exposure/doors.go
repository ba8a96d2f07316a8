package exposure

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file works backwards, from live objects to the ports that they open. It asks no class, because a class says only
// what should be open. In doubt it reports a door, and says that everybody is admitted.

// Door is one port at one address that is open beyond the cluster. "kubectl listener exposure" prints it for scripts, so
// its JSON may be added to and never changed.
type Door struct {
	// Way is a way in, or one of the side doors below.
	Way      Kind            `json:"way"`
	PortName string          `json:"portName,omitempty"`
	Protocol corev1.Protocol `json:"protocol"`
	// Address is an IP or a host name. It is empty with EveryNode, and while a load balancer or a Route has none yet.
	Address string `json:"address,omitempty"`
	// Port is zero if it is that of a Gateway which could not be read.
	Port      int32 `json:"port,omitempty"`
	EveryNode bool  `json:"everyNode,omitempty"`
	// Node is the node of a host port, which may answer at other addresses of that node too.
	Node string `json:"node,omitempty"`

	Admitted     Admitted `json:"admitted"`
	SourceRanges []string `json:"sourceRanges,omitempty"`
	// Annotations may keep more clients out. They do not count for Admitted, because only a provider knows whether it
	// heeds them. kube-proxy, for one, ignores the annotation for source ranges.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// These doors are no way in that a class can choose.
const (
	DoorExternalIP  Kind = "ExternalIP"
	DoorHealthCheck Kind = "HealthCheck" // kube-proxy answers there, and tells the Service's name to whoever asks.
	DoorAdvertised  Kind = "Advertised"
)

// Admitted says which clients get through a door.
type Admitted string

// The values of Admitted.
const (
	AdmitsEverybody Admitted = "Everybody"
	AdmitsRanges    Admitted = "SourceRanges"
	AdmitsNobody    Admitted = "Nobody"
)

func openDoor(way Kind, port corev1.ServicePort, address string, number int32) Door {
	return Door{Way: way, PortName: port.Name, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP), Address: address, Port: number, Admitted: AdmitsEverybody}
}

func nodeDoor(way Kind, port corev1.ServicePort, number int32) Door {
	door := openDoor(way, port, "", number)
	door.EveryNode = true
	return door
}

// DoorsOfPort returns the doors that lead to a port of a Service. Source ranges cover neither node ports nor externalIPs.
func DoorsOfPort(service *corev1.Service, port corev1.ServicePort, shared bool) []Door {
	var doors []Door
	for _, host := range balancerHosts(service) {
		door := openDoor(loadBalancerWay.Kind, port, host, port.Port)
		if shared {
			door.Way = sharedLoadBalancerWay.Kind
		}
		door.Admitted, door.SourceRanges = admittedAt(service, host)
		door.Annotations = map[string]string{}
		for _, key := range accessOfService(service).restrictingKeys() {
			if !strings.HasSuffix(key, "/ip-allocated-from-pool") { // MetalLB writes this on every Service.
				door.Annotations[key] = service.Annotations[key]
			}
		}
		doors = append(doors, door)
	}
	if port.NodePort != 0 {
		doors = append(doors, nodeDoor(nodePortWay.Kind, port, port.NodePort))
	}
	for _, ip := range service.Spec.ExternalIPs {
		doors = append(doors, openDoor(DoorExternalIP, port, ip, port.Port))
	}
	return doors
}

// DoorsOfHealthCheck returns the node port at which a load balancer asks which nodes have a pod, if it has one.
func DoorsOfHealthCheck(service *corev1.Service) []Door {
	if service.Spec.HealthCheckNodePort == 0 {
		return nil
	}
	return []Door{nodeDoor(DoorHealthCheck, corev1.ServicePort{}, service.Spec.HealthCheckNodePort)}
}

// balancerHosts returns every IP and name of a load balancer. One that is pending has the host "", since a cloud may
// carry traffic before it reports an address.
func balancerHosts(service *corev1.Service) []string {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil
	}
	var hosts []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		hosts = append(hosts, ingress.IP, ingress.Hostname)
	}
	return distinctOr(hosts, "")
}

// distinctOr returns those of values that are not zero, in order and once each, or else only fallback.
func distinctOr[T cmp.Ordered](values []T, fallback T) []T {
	var zero T
	values = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(values))), func(v T) bool { return v == zero })
	if len(values) == 0 {
		return []T{fallback}
	}
	return values
}

// admittedAt says whom a load balancer admits at one of its hosts. A name may lead to any of the Service's IP families.
func admittedAt(service *corev1.Service, host string) (Admitted, []string) {
	all, problem := parseRanges(service.Spec.LoadBalancerSourceRanges...)
	// With this annotation, Cilium admits exactly those who are outside the ranges.
	if problem != nil || strings.EqualFold(service.Annotations["service.cilium.io/src-ranges-policy"], "deny") {
		return AdmitsEverybody, nil
	}
	families := service.Spec.IPFamilies
	if ip, err := netip.ParseAddr(host); err == nil {
		families = []corev1.IPFamily{familyOf(netip.PrefixFrom(ip, 0))}
		all = slices.DeleteFunc(all, func(network netip.Prefix) bool { return familyOf(network) != families[0] })
	}
	if len(all.forFamilies(families)) > len(all) || slices.ContainsFunc(all, func(network netip.Prefix) bool { return network.Bits() == 0 }) {
		return AdmitsEverybody, nil
	}
	if all = all.beyond(nil); len(all) == 0 {
		return AdmitsNobody, nil
	}
	return AdmitsRanges, all.strings()
}

// DoorsOfPod returns the host ports of a pod that mounts Listeners with these Services. They are open whatever the class is.
func DoorsOfPod(pod *corev1.Pod, services []*corev1.Service) []Door {
	var ports []corev1.ContainerPort
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		ports = append(ports, container.Ports...)
	}
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			declared := func(p corev1.ContainerPort) bool {
				return p.ContainerPort == port.TargetPort.IntVal && p.Protocol == port.Protocol
			}
			if port.TargetPort.Type == intstr.Int && !slices.ContainsFunc(ports, declared) {
				ports = append(ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.TargetPort.IntVal, Protocol: port.Protocol})
			}
		}
	}
	nodeIPs := []string{pod.Status.HostIP}
	for _, ip := range pod.Status.HostIPs {
		nodeIPs = append(nodeIPs, ip.IP)
	}
	var doors []Door
	for _, p := range ports {
		if pod.Spec.HostNetwork {
			p.HostPort, p.HostIP = p.ContainerPort, ""
		}
		hosts := distinctOr(nodeIPs, "")
		bound, _ := netip.ParseAddr(p.HostIP)
		if p.HostPort == 0 || pod.Spec.NodeName == "" || bound.IsLoopback() {
			continue
		} else if bound.IsValid() && !bound.IsUnspecified() {
			hosts = []string{p.HostIP}
		}
		for _, host := range hosts {
			door := openDoor(hostPortWay.Kind, corev1.ServicePort{Name: p.Name, Protocol: p.Protocol}, host, p.HostPort)
			door.Node = pod.Spec.NodeName
			doors = append(doors, door)
		}
	}
	return doors
}

// DoorsOfRoute returns the doors of an object of a route API, and the Services that they lead to. It does not ask whether
// the route has been accepted, since a proxy may serve it before it says so.
func DoorsOfRoute(object Object, gateways []gatewayv1.Gateway) (doors []Door, backends []types.NamespacedName) {
	var way Kind
	var hosts []string
	var ports []int32
	backend := func(namespace *gatewayv1.Namespace, name string) {
		backends = append(backends, types.NamespacedName{Namespace: string(ptr.Deref(namespace, gatewayv1.Namespace(object.GetNamespace()))), Name: name})
	}
	switch r := object.(type) {
	case *route.Route:
		way, hosts, ports = routeWay.Kind, routeHosts(r), routePorts(r.Spec.TLS)
		for _, target := range append([]route.Target{ptr.Deref(r.Spec.To, route.Target{})}, r.Spec.AlternateBackends...) {
			backend(nil, target.Name)
		}
	case *gatewayv1.TLSRoute:
		way, hosts = tlsRouteWay.Kind, gatewayHosts(r.Spec.Hostnames)
		ports = parentPorts(r.Namespace, r.Spec.ParentRefs, gateways, gatewayv1.TLSProtocolType)
		for _, rule := range r.Spec.Rules {
			for _, ref := range rule.BackendRefs {
				backend(ref.Namespace, string(ref.Name))
			}
		}
	case *gatewayv1.HTTPRoute:
		way, hosts = httpRouteWay.Kind, gatewayHosts(r.Spec.Hostnames)
		ports = parentPorts(r.Namespace, r.Spec.ParentRefs, gateways, gatewayv1.HTTPProtocolType, gatewayv1.HTTPSProtocolType)
		for _, rule := range r.Spec.Rules {
			for _, ref := range rule.BackendRefs {
				backend(ref.Namespace, string(ref.Name))
			}
		}
	}
	for _, host := range hosts {
		for _, port := range ports {
			doors = append(doors, openDoor(way, corev1.ServicePort{}, host, port))
		}
	}
	return doors, backends
}

func routeHosts(r *route.Route) []string {
	hosts := []string{r.Spec.Host}
	for _, shard := range r.Status.Ingress {
		hosts = append(hosts, shard.Host)
	}
	return distinctOr(hosts, "")
}

func routePorts(tls *route.TLS) []int32 {
	switch {
	case tls == nil:
		return []int32{80}
	case tls.InsecureEdgeTerminationPolicy == "" || tls.InsecureEdgeTerminationPolicy == "None":
		return []int32{443}
	}
	return []int32{80, 443}
}

func gatewayHosts(names []gatewayv1.Hostname) []string {
	var hosts []string
	for _, name := range names {
		hosts = append(hosts, string(name))
	}
	return distinctOr(hosts, "*")
}

// parentPorts returns the port of every listener that may serve a route, and zero for a parent that has none that we know of.
func parentPorts(namespace string, parents []gatewayv1.ParentReference, gateways []gatewayv1.Gateway, protocols ...gatewayv1.ProtocolType) []int32 {
	var all []int32
	for _, ref := range parents {
		var ports []int32
		for _, gateway := range gateways {
			if gateway.Name != string(ref.Name) || gateway.Namespace != string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))) {
				continue
			}
			for _, l := range gateway.Spec.Listeners {
				if ptr.Deref(ref.SectionName, l.Name) == l.Name && ptr.Deref(ref.Port, l.Port) == l.Port && slices.Contains(protocols, l.Protocol) {
					ports = append(ports, l.Port)
				}
			}
		}
		all = append(all, distinctOr(ports, 0)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// DoorsOfStatus returns the endpoints that a Listener advertises, but for those at which only pods reach its Service.
func DoorsOfStatus(l *v1alpha1.Listener, service *corev1.Service) []Door {
	var doors []Door
	for _, a := range l.Status.IngressAddresses {
		if strings.HasPrefix(a.Address, service.Name+"."+service.Namespace+".svc") || slices.Contains(service.Spec.ClusterIPs, a.Address) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(a.Ports)) {
			port := corev1.ServicePort{Name: name, Protocol: corev1.Protocol(portlist.ProtocolOf(l, name))}
			doors = append(doors, openDoor(DoorAdvertised, port, a.Address, a.Ports[name]))
		}
	}
	return doors
}

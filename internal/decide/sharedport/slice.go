package sharedport

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A pod has one EndpointSlice for each load balancer and IP family, with all of its numbers there. The pod owns it, so the
// garbage collector removes it with the pod even while no controller runs. Otherwise the numbers would lead to whichever pod
// gets that IP next, in any namespace.
//
// The IPs come only from the status of pods, which users may not write. Whoever can choose an IP in a slice can lead a load
// balancer to another namespace's pod (CVE-2021-25740).

// KindSlice is the kind of an EndpointSlice.
const KindSlice = "EndpointSlice"

// ManagedBy is the value of the label discoveryv1.LabelManagedBy on our EndpointSlices.
const ManagedBy = v1alpha1.GroupName

// Backend is a Listener that publishes numbers, with the objects that decide where they lead.
type Backend struct {
	Listener *v1alpha1.Listener
	// Service is the Listener's own. It says which pods get the traffic, and on which ports they listen.
	Service *corev1.Service
	// Balancer is the Service that the Listener's status names.
	Balancer *corev1.Service
}

// PodOf returns the name of the pod that an EndpointSlice was made for, or "".
func PodOf(slice *discoveryv1.EndpointSlice) string { return slice.Annotations[v1alpha1.AnnotationPod] }

// SlicesOf returns the EndpointSlices that lead to a pod from the numbers of backends.
func SlicesOf(pod *corev1.Pod, backends []Backend) []*discoveryv1.EndpointSlice {
	byBalancer := map[string][]Backend{}
	for _, b := range backends {
		if b.selects(pod) {
			byBalancer[b.Balancer.Name] = append(byBalancer[b.Balancer.Name], b)
		}
	}
	var all []*discoveryv1.EndpointSlice
	for _, balancer := range slices.Sorted(maps.Keys(byBalancer)) {
		ports, ready := portsOf(pod, byBalancer[balancer])
		for _, family := range byBalancer[balancer][0].Balancer.Spec.IPFamilies {
			if ip := ipOf(pod, family); ip != "" && len(ports) > 0 {
				slice := emptySlice(pod, balancer, family)
				slice.Ports, slice.Endpoints = ports, []discoveryv1.Endpoint{endpointOf(pod, ip, ready)}
				all = append(all, slice)
			}
		}
	}
	return all
}

// selects checks the namespace too, because that keeps our right to write EndpointSlices from being a way into another.
func (b Backend) selects(pod *corev1.Pod) bool {
	joined := podstate.HasMountLabel(pod, b.Listener)
	return joined && pod.Namespace == b.Listener.Namespace && !podstate.Finished(pod) && IsBalancer(b.Balancer) &&
		labels.ValidatedSetSelector(b.Service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// portsOf returns the ports of a pod's slice, and whether they take traffic. A slice says that once for all its ports. So if
// only some of the Listeners send traffic to a pod that is not ready, the slice has only their ports meanwhile.
func portsOf(pod *corev1.Pod, backends []Backend) (ports []discoveryv1.EndpointPort, ready bool) {
	sending := slices.DeleteFunc(slices.Clone(backends), func(b Backend) bool { return !podstate.Ready(pod) && !b.Service.Spec.PublishNotReadyAddresses })
	if ready = len(sending) > 0; ready {
		backends = sending
	}
	for _, b := range backends {
		for _, port := range b.Service.Spec.Ports {
			if o, target := (Opening{b.numberOf(port), port.Protocol}), targetIn(pod, port); o.Number != 0 && target != 0 {
				ports = append(ports, discoveryv1.EndpointPort{Name: new(o.Name()), Protocol: &o.Protocol, Port: &target})
			}
		}
	}
	slices.SortFunc(ports, func(a, b discoveryv1.EndpointPort) int { return cmp.Compare(*a.Name, *b.Name) })
	return ports, ready
}

// numberOf returns the number that the Listener publishes for a port of its own Service, or zero. The Service's name for
// the port decides, unless an override has changed it.
func (b Backend) numberOf(port corev1.ServicePort) int32 {
	published := b.Listener.Status.SharedLoadBalancer.Ports
	if number := published[port.Name]; number != 0 {
		return number
	}
	for _, name := range slices.Sorted(maps.Keys(published)) {
		if own := portlist.Named(b.Listener, name); own.Port == port.Port && own.Protocol == string(port.Protocol) {
			return published[name]
		}
	}
	return 0
}

// targetIn returns where a pod listens for a port of a Service, or zero if it has no port of that name.
func targetIn(pod *corev1.Pod, port corev1.ServicePort) int32 {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, p := range container.Ports {
			if p.Name == port.TargetPort.StrVal && cmp.Or(p.Protocol, corev1.ProtocolTCP) == port.Protocol {
				return p.ContainerPort
			}
		}
	}
	return 0
}

func emptySlice(pod *corev1.Pod, balancer string, family corev1.IPFamily) *discoveryv1.EndpointSlice {
	pool, _ := PoolOf(balancer)
	return &discoveryv1.EndpointSlice{
		AddressType: discoveryv1.AddressType(family),
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: balancer + "-" + string(pod.UID) + familySuffix[family],
			Labels: map[string]string{
				discoveryv1.LabelServiceName: balancer, discoveryv1.LabelManagedBy: ManagedBy, v1alpha1.LabelSharedByClass: pool,
				"velero.io/exclude-from-backup": "true", // A restored slice would hold the IP of a pod that is gone.
			},
			Annotations:     map[string]string{v1alpha1.AnnotationPod: pod.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
	}
}

var familySuffix = map[corev1.IPFamily]string{corev1.IPv6Protocol: "-ipv6"}

func ipOf(pod *corev1.Pod, family corev1.IPFamily) string {
	for _, podIP := range pod.Status.PodIPs {
		if ip, err := netip.ParseAddr(podIP.IP); err == nil && ip.Is6() == (family == corev1.IPv6Protocol) {
			return ip.String()
		}
	}
	return ""
}

// endpointOf describes a pod as Kubernetes does for a Service with a selector. Cloud controllers read these fields.
func endpointOf(pod *corev1.Pod, ip string, ready bool) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{
		Addresses: []string{ip},
		NodeName:  new(pod.Spec.NodeName),
		TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Conditions: discoveryv1.EndpointConditions{
			Ready:       &ready,
			Serving:     new(podstate.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue),
			Terminating: new(pod.DeletionTimestamp != nil),
		},
	}
}

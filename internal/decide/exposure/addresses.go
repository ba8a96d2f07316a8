package exposure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// These limits are far above real use. They keep a status well under the API server's limit on an object's size.
const (
	maxAddresses = 1000
	maxEndpoints = 20_000 // addresses times ports
)

// Observed holds the objects that exist for a Listener. A field is nil if the object is missing or does not belong to
// the Listener.
type Observed struct {
	Service *corev1.Service
	Route   metav1.Object // an object of the kind Way.RouteAPI
	Parent  metav1.Object // an object of the kind Way.ParentAPI
	// NamespaceLabels are those of the Listener's namespace, by which Parent may admit routes.
	NamespaceLabels map[string]string
	// Nodes are those that the Listener's volumes are pinned to, those of the pods that it serves, and that of its pod if it
	// is an inline volume's. The field is set only if Way.OnNodes is true.
	Nodes []*corev1.Node
	// Pods are those that the Listener serves. The field is set only if Way.OnNodes is true.
	Pods []*corev1.Pod
	// Starting are the pods that have joined the Listener and have not started yet, with their nodes. The field is set
	// only if Way.OnNodes is true.
	Starting []Placement
	// Balancer is the Service of the shared load balancer that carries the Listener.
	Balancer *corev1.Service

	// Entries are those of the Listener's running pods, and Lookups is what is known about the names of NewNames. Both are
	// set only if the class has waitForDNS.
	Entries []v1alpha1.PodListener
	Lookups Lookups
}

// addresses returns where clients can connect, given a Service. It may return some addresses and a problem.
func (e *Exposure) addresses(o Observed) ([]v1alpha1.IngressAddress, *explain.Problem) {
	addresses, problem := e.offeredAddresses(o)
	addresses, waiting := e.withholdNewNames(addresses, o)
	if waiting != nil && (problem == nil || problem.Reason == v1alpha1.ReasonWaitingForPods) {
		problem = waiting
	}
	return addresses, problem
}

// offeredAddresses returns the addresses that the way in has, whether or not their names resolve.
func (e *Exposure) offeredAddresses(o Observed) ([]v1alpha1.IngressAddress, *explain.Problem) {
	found := e.way.findEndpoints(e, o)
	if e.class.AdvertisedHost != "" && !e.advertisesEachNode() && found.ports != nil {
		host, _ := e.advertisedHost("") // New has checked the template.
		found.hosts, found.noHost = []string{host}, nil
	}
	problem := cmp.Or(found.noTraffic, found.noHost)
	// Node addresses stay sorted by node name, as with Stackable's operator. Others keep their published order.
	if !e.way.OnNodes {
		found.hosts = address.KeepOrder(Hosts(e.listener.Status.IngressAddresses), found.hosts)
	}
	addresses, ports := found.ofPods, e.advertise(found.ports)
	for _, host := range found.hosts {
		addresses = append(addresses, newAddress(host, maps.Clone(ports)))
	}
	if fitting := countFitting(addresses); fitting < len(addresses) {
		problem = explain.Broken(v1alpha1.ReasonInvalidAddress, e.theListener(), "there are %d addresses, and only the first %d fit in the status", len(addresses), fitting).
			WithFix("split the pods over several Listeners")
		addresses = addresses[:fitting]
	}
	return append([]v1alpha1.IngressAddress{}, addresses...), problem // The status needs an empty list, and not nil.
}

// countFitting returns how many of addresses, counted from the first, stay within the limits of a status.
func countFitting(addresses []v1alpha1.IngressAddress) int {
	total := 0
	for i, a := range addresses {
		if total += len(a.Ports); i == maxAddresses || total > maxEndpoints {
			return i
		}
	}
	return len(addresses)
}

func newAddress(host string, ports map[string]int32) v1alpha1.IngressAddress {
	return v1alpha1.IngressAddress{Address: host, AddressType: address.TypeOf(host), Ports: ports}
}

// Hosts returns the IP or host name of each address.
func Hosts(addresses []v1alpha1.IngressAddress) []string {
	names := make([]string, len(addresses))
	for i, a := range addresses {
		names[i] = a.Address
	}
	return names
}

// Describe writes addresses on one line: "192.0.2.4, 192.0.2.5 (http=31080)". If their ports differ, each is followed
// by its own.
func Describe(addresses []v1alpha1.IngressAddress) string {
	if len(addresses) == 0 {
		return "none"
	}
	if !slices.ContainsFunc(addresses, func(a v1alpha1.IngressAddress) bool { return !maps.Equal(a.Ports, addresses[0].Ports) }) {
		return fmt.Sprintf("%s (%s)", explain.List(Hosts(addresses)), portlist.Summary(addresses[0].Ports))
	}
	each := make([]string, len(addresses))
	for i, a := range addresses {
		each[i] = fmt.Sprintf("%s (%s)", a.Address, portlist.Summary(a.Ports))
	}
	return explain.List(each)
}

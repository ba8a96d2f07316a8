package exposure

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file holds back a new host name until it resolves, for a class with waitForDNS. The controller first asks which
// names are new, then has them looked up, and passes in what it knows so far.
//
// A name counts as published if it is in the Listener's status or in the entry of a running pod. Such a name is never looked
// up again. Those objects are all the state there is, so a restart of the controller takes no name away.

// Lookup is what is known about a host name. The zero value means that it has not been looked up yet.
type Lookup struct {
	Resolves bool
	// Obstacle says why the name does not resolve, as a clause in which "it" is the name.
	Obstacle string
}

// Lookups holds what is known about host names, by name.
type Lookups map[string]Lookup

// WaitsForDNS reports whether a new host name must resolve before it is published.
func (e *Exposure) WaitsForDNS() bool { return e.class.WaitForDNS }

// NewNames returns the host names whose look-ups Status needs in Observed.Lookups.
func (e *Exposure) NewNames(o Observed) []string {
	if !e.class.WaitForDNS || o.Service == nil {
		return nil
	}
	addresses, _ := e.offeredAddresses(o)
	return e.newNames(append(Hosts(addresses), e.startingHosts(o)...), o.Service, o.Entries)
}

// NewNamesOfEntry returns the host names whose look-ups CheckNames needs. previous is the entry that the pod has, if any.
// Only the name of a pod's own node can be new, because all other addresses come from the Listener's status.
func (e *Exposure) NewNamesOfEntry(entry, previous v1alpha1.PodListener) []string {
	return e.newNames(Hosts(entry.IngressAddresses), nil, []v1alpha1.PodListener{previous})
}

// CheckNames returns a problem if a pod must not get an entry yet. names are those of NewNamesOfEntry.
func (e *Exposure) CheckNames(names []string, lookups Lookups, at Placement) *explain.Problem {
	if pending := lookups.pending(names); len(pending) > 0 {
		return e.waitingForDNS(pending, lookups).At(explain.Node(at.Node.Name))
	}
	return nil
}

// withholdNewNames removes the addresses whose names are new and do not resolve yet, and explains them.
func (e *Exposure) withholdNewNames(addresses []v1alpha1.IngressAddress, o Observed) ([]v1alpha1.IngressAddress, *explain.Problem) {
	hosts := Hosts(addresses)
	if len(hosts) == 0 {
		// A pod that waits for the name of its node does not run, so the Listener has no address from it. To say that the
		// Listener waits for pods would hide the cause.
		hosts = e.startingHosts(o)
	}
	pending := o.Lookups.pending(e.newNames(hosts, o.Service, o.Entries))
	if len(pending) == 0 {
		return addresses, nil
	}
	return slices.DeleteFunc(addresses, func(a v1alpha1.IngressAddress) bool { return slices.Contains(pending, a.Address) }), e.waitingForDNS(pending, o.Lookups)
}

// startingHosts returns the hosts of the nodes on which pods are about to start.
func (e *Exposure) startingHosts(o Observed) []string {
	var hosts []string
	for _, at := range o.Starting {
		if host, problem := e.nodeHost(at.Node, o.Service); problem == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// newNames returns those of hosts that must resolve before they are published, without duplicates. service may be nil.
func (e *Exposure) newNames(hosts []string, service *corev1.Service, entries []v1alpha1.PodListener) []string {
	if !e.class.WaitForDNS {
		return nil
	}
	settled := sets.New(Hosts(e.listener.Status.IngressAddresses)...)
	for _, entry := range entries {
		settled.Insert(Hosts(entry.IngressAddresses)...)
	}
	if service != nil && service.Spec.ClusterIP == corev1.ClusterIPNone {
		// The name of a headless Service resolves only once a pod runs, and the pod would wait for the name.
		settled.Insert(address.InCluster(service, e.class, e.settings.ClusterDomain)[0])
	}
	return slices.DeleteFunc(address.KeepOrder(nil, hosts), func(host string) bool {
		return settled.Has(host) || address.TypeOf(host) == v1alpha1.AddressTypeIP
	})
}

// pending returns those of names that are not known to resolve.
func (l Lookups) pending(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l[name].Resolves })
}

// waitingForDNS explains the first of the pending names.
func (e *Exposure) waitingForDNS(pending []string, lookups Lookups) *explain.Problem {
	problem := explain.Waiting(v1alpha1.ReasonWaitingForDNS, e.theListener(), "the host name %s does not resolve yet: %s",
		pending[0], cmp.Or(lookups[pending[0]].Obstacle, "the first look-up is under way"))
	if len(pending) > 1 {
		problem.Cause += ". Also waiting for " + explain.List(pending[1:])
	}
	return problem.WithFix("if this lasts, create its DNS record or check what should, such as the load balancer or ExternalDNS; "+
		"to publish the name at once, remove waitForDNS from ListenerClass %q", e.className)
}

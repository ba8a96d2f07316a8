package exposure

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Kubernetes gives each node port and load balancer to one Service. Nothing does that for the hosts and ports that a class
// makes up, so two namespaces can come to the same one, and the clients of one would reach the other's pods. This file says
// which Listener may publish it.

// Stake is something that a Listener publishes, and that must lead to one site.
type Stake struct {
	// Key is an endpoint, "host:port/PROTOCOL", or the host name of a class's shared load balancers.
	Key string
	// Site is the Listener's namespace. For such a host name, it is the load balancer in that namespace.
	Site string

	host string
}

// StakesOf returns the stakes of a Listener with a status.
func StakesOf(l *v1alpha1.Listener, status v1alpha1.ListenerStatus) []Stake {
	var stakes []Stake
	for _, a := range status.IngressAddresses {
		host := strings.TrimSuffix(strings.ToLower(a.Address), ".")
		for _, name := range slices.Sorted(maps.Keys(a.Ports)) {
			endpoint := net.JoinHostPort(host, strconv.Itoa(int(a.Ports[name]))) + "/" + portlist.ProtocolOf(l, name)
			stakes = append(stakes, Stake{endpoint, l.Namespace, host})
		}
		// All load balancers of a class have the same range, so a number that is free on one is no safer than one that is taken.
		if shared := status.SharedLoadBalancer; shared != nil {
			pool, _ := sharedport.PoolOf(shared.ServiceName)
			stakes = append(stakes, Stake{host + " of " + pool, l.Namespace + "/" + shared.ServiceName, host})
		}
	}
	return stakes
}

// IsEndpoint reports whether the stake is an endpoint, and not a whole host name.
func (s Stake) IsEndpoint() bool { return !strings.Contains(s.Site, "/") }

// MakesUpEndpoints reports whether the class decides a host or a port that is published.
func (e *Exposure) MakesUpEndpoints() bool {
	return e.class.AdvertisedHost != "" || e.routed.host != "" || len(e.class.AdvertisedPorts) > 0
}

// IsTaken reports whether another site has a stake. publishers are the Listeners whose status has it, and the oldest of
// them decides. Age alone does not, or an old Listener could take an endpoint by an edit.
func (s Stake) IsTaken(publishers []*v1alpha1.Listener) bool {
	if len(publishers) == 0 {
		return false
	}
	holder := slices.MinFunc(publishers, ownership.OlderFirst)
	return !slices.Contains(StakesOf(holder, holder.Status), s)
}

// AboutToPublish returns the older Listeners of the class that are about to publish a stake, as they will be then. An edit to
// the class, or the return of its Gateway, reaches its Listeners in any order, and the oldest should still win.
func (e *Exposure) AboutToPublish(s Stake, ofClass []*v1alpha1.Listener) []*v1alpha1.Listener {
	template, routed := cmp.Or(e.class.AdvertisedHost, e.routed.template), e.way.RouteAPI != nil
	uses := variablesIn(template)
	namespacesDiffer := uses.namespace && (s.IsEndpoint() || uses.ofListener != "")
	if template == "" || namespacesDiffer || !routed && len(e.listener.Status.IngressAddresses) == 0 {
		return nil
	}
	var coming []*v1alpha1.Listener
	for _, other := range ofClass {
		if ownership.OlderFirst(other, e.listener) >= 0 || s.IsEndpoint() && other.Namespace == e.listener.Namespace {
			continue
		}
		if host, _ := (&Exposure{listener: other}).host("", template, ""); host != s.host {
			continue
		}
		other = other.DeepCopy()
		for i := range other.Status.IngressAddresses {
			other.Status.IngressAddresses[i].Address = s.host
		}
		// All routes of a class have the same port.
		if routed || slices.ContainsFunc(StakesOf(other, other.Status), func(theirs Stake) bool { return theirs.Key == s.Key }) {
			coming = append(coming, other)
		}
	}
	return coming
}

// Conflict explains a stake that is taken. It does not say by whom, because the user may have no right to know that.
// mustClose means that the Listener's objects would attract the holder's clients, through a route or a DNS record.
func (e *Exposure) Conflict(s Stake) (problem *explain.Problem, mustClose bool) {
	problem = explain.Broken(v1alpha1.ReasonEndpointConflict, e.theClass(), "%s is taken by a Listener that had it first, so it is not published", s.Key).
		WithFix("give the host name in ListenerClass %q a {namespace}, or choose another name or port", e.className)
	if !s.IsEndpoint() {
		problem = explain.Broken(v1alpha1.ReasonEndpointConflict, e.theClass(), "%s can lead to only one load balancer, and another had it first, so it is not published", s.host).
			WithFix("give advertisedHost in ListenerClass %q a {namespace}, and a {listener} if a namespace has several load balancers", e.className)
	}
	namesHost := func(value string) bool { return strings.Contains(strings.ToLower(value), s.host) }
	return problem, e.way.RouteAPI != nil || slices.ContainsFunc(slices.Collect(maps.Values(e.limits().applied.annotations)), namesHost)
}

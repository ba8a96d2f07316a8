package diagnosis

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds an advertised name that does not lead to its load balancer, as when a DNS record has outlived an
// earlier one. The controller cannot tell, because clients outside may get other answers than the cluster does.

// lookUpPatience is how long all look-ups together may take.
const lookUpPatience = 5 * time.Second

// Resolver is the part of net.Resolver that a diagnosis uses.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// resolveNames looks up the advertised names of the pod's load balancers, and their own names.
func (f *facts) resolveNames(ctx context.Context, r Resolver) {
	ctx, cancel := context.WithTimeout(ctx, lookUpPatience)
	defer cancel()
	f.resolved = map[string][]netip.Addr{}
	for _, v := range f.volumes {
		balancer, names := chain{volumeFacts: v, all: f, pod: f.pod}.advertisedNames()
		if len(names) == 0 {
			continue
		}
		for _, name := range append(names, hostnamesOf(balancer)...) {
			ips, _ := r.LookupNetIP(ctx, "ip", name) // The name may be in a zone that only its clients see.
			for _, ip := range ips {
				f.resolved[name] = append(f.resolved[name], ip.Unmap())
			}
		}
	}
}

// advertisedNames returns the Service of the load balancer that the Listener's addresses stand for, and the host names
// that are published in place of its own address. There are none while it has no address.
func (c chain) advertisedNames() (*corev1.Service, []string) {
	l, balancer := c.ownListener(), c.service.Object
	if l != nil && l.Status.SharedLoadBalancer != nil {
		balancer = c.balancer.Object
	}
	if l == nil || balancer == nil || len(balancer.Status.LoadBalancer.Ingress) == 0 {
		return nil, nil
	}
	// An override can give any Service a load balancer, while the class's name stands for a router or a node.
	if class := c.class.Object; class != nil && class.Spec.ServiceType != v1alpha1.ServiceTypeLoadBalancer {
		return nil, nil
	}
	var names []string
	for _, a := range l.Status.IngressAddresses {
		if a.AddressType == v1alpha1.AddressTypeHostname && !slices.Contains(hostnamesOf(balancer), a.Address) {
			names = append(names, a.Address)
		}
	}
	return balancer, names
}

func hostnamesOf(balancer *corev1.Service) []string {
	var names []string
	for _, ingress := range balancer.Status.LoadBalancer.Ingress {
		if ingress.Hostname != "" {
			names = append(names, ingress.Hostname)
		}
	}
	return names
}

// misdirectedNames warns of each advertised name that resolves to another IP than its load balancer's. That breaks no
// link, because a firewall or proxy at that IP may pass the traffic on.
func (c chain) misdirectedNames() []*explain.Problem {
	var warnings []*explain.Problem
	balancer, names := c.advertisedNames()
	for _, name := range names {
		own, complete := c.all.ipsOf(balancer)
		if strays := strayIPs(c.all.resolved[name], own, complete); len(strays) > 0 {
			warnings = append(warnings, explain.Broken(reasonNameLeadsElsewhere, explain.Service(balancer.Name),
				"from this machine, %s resolves to %s, and the load balancer of Service %q is at %s", name, listIPs(strays), balancer.Name, listIPs(own)).
				WithFix("point the DNS record at the load balancer, unless a firewall or proxy at that IP passes the traffic on"))
		}
	}
	return warnings
}

// ipsOf returns a load balancer's IPs, and whether those are all. A cloud answers for a load balancer's own name with
// only some of them, and with others the next time.
func (f *facts) ipsOf(balancer *corev1.Service) (ips []netip.Addr, complete bool) {
	complete = true
	for _, ingress := range balancer.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil {
			ips = append(ips, ip)
		} else {
			ips, complete = append(ips, f.resolved[ingress.Hostname]...), false
		}
	}
	return ips, complete
}

// strayIPs returns those of a name's IPs that are not its load balancer's. If the name has a right one too, those of a
// family that the load balancer lacks do not count, because a resolver with DNS64 makes up an IPv6 address for
// every name.
func strayIPs(resolved, own []netip.Addr, complete bool) []netip.Addr {
	isOwn := func(ip netip.Addr) bool { return slices.Contains(own, ip) }
	switch {
	case len(own) == 0:
		return nil
	case !slices.ContainsFunc(resolved, isOwn):
		return resolved
	case !complete:
		return nil
	}
	return slices.DeleteFunc(slices.Clone(resolved), func(ip netip.Addr) bool {
		return isOwn(ip) || !slices.ContainsFunc(own, func(other netip.Addr) bool { return other.Is4() == ip.Is4() })
	})
}

func listIPs(ips []netip.Addr) string {
	var texts []string
	for _, ip := range ips {
		texts = append(texts, ip.String())
	}
	slices.Sort(texts)
	return explain.List(slices.Compact(texts))
}

package diagnosis

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
)

// This file judges the links of a shared load balancer: its Service, and the pod's EndpointSlices.

func (c chain) sharedLinks() []*Link {
	if l := c.ownListener(); l == nil || l.Status.SharedLoadBalancer == nil {
		return nil
	}
	links := []*Link{c.balancerLink()}
	if c.balancer.Object != nil && c.service.Object != nil {
		for _, want := range sharedport.SlicesOf(c.pod, []sharedport.Backend{{Listener: c.listener.Object, Service: c.service.Object, Balancer: c.balancer.Object}}) {
			links = append(links, c.sliceLink(want))
		}
	}
	return links
}

func (c chain) balancerLink() *Link {
	l := &Link{Kind: explain.KindService, Name: c.listener.Object.Status.SharedLoadBalancer.ServiceName}
	switch {
	case c.balancer.Err != nil:
		return l.unknown(c.balancer.Err)
	case c.balancer.Missing():
		return l.notMade()
	}
	if problem := exposure.JudgeBalancer(c.balancer.Object); problem != nil {
		return l.problem(problem)
	}
	return c.judgeService(l, c.balancer.Object, nil)
}

// sliceLink looks for the ports of want in any slice that has the pod. Only the controller makes such a slice, so a new pod
// gets no traffic while the controller is away.
func (c chain) sliceLink(want *discoveryv1.EndpointSlice) *Link {
	l := &Link{Kind: sharedport.KindSlice, Name: want.Name}
	if c.slices.Object == nil {
		return l.unknown(c.slices.Err)
	}
	var live []discoveryv1.EndpointPort
	for _, slice := range c.slices.Object.Items {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return slices.Equal(e.Addresses, want.Endpoints[0].Addresses) }) {
			live = append(live, slice.Ports...)
		}
	}
	ready := *want.Endpoints[0].Conditions.Ready
	var names []string
	for _, port := range want.Ports {
		names = append(names, *port.Name)
		if ready && !slices.ContainsFunc(live, func(p discoveryv1.EndpointPort) bool { return equality.Semantic.DeepEqual(p, port) }) {
			return l.awaitsController("port %s does not lead to the pod yet", *port.Name)
		}
	}
	if !ready {
		return l.ok("leads %s to the pod once it is ready", explain.List(names))
	}
	return l.ok("leads %s to the pod", explain.List(names))
}

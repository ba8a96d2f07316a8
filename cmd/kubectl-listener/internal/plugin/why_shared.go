package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file reads and judges the links of a shared load balancer: its Service, and the pod's EndpointSlices.

// sharedFacts holds the objects that a Listener's status names on a shared load balancer.
type sharedFacts struct {
	balancer readResult[corev1.Service]
	slices   readResult[discoveryv1.EndpointSliceList] // all those of the load balancer
}

// gatherShared returns nil if l is nil, or has no number on a shared load balancer.
func gatherShared(ctx context.Context, c *cluster, l *v1alpha1.Listener) *sharedFacts {
	if l == nil || l.Status.SharedLoadBalancer == nil {
		return nil
	}
	name := l.Status.SharedLoadBalancer.ServiceName
	return &sharedFacts{
		balancer: get[corev1.Service](ctx, c, l.Namespace, name),
		slices:   list[discoveryv1.EndpointSliceList](ctx, c, client.InNamespace(l.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: name}),
	}
}

func (c chain) sharedLinks() []*link {
	f := c.all.shared[c.Name]
	if f == nil || c.ownListener() == nil {
		return nil
	}
	links := []*link{c.balancerLink(f.balancer)}
	if f.balancer.object != nil && c.service.object != nil {
		for _, want := range sharedport.SlicesOf(c.pod, []sharedport.Backend{{Listener: c.listener.object, Service: c.service.object, Balancer: f.balancer.object}}) {
			links = append(links, sliceLink(want, f))
		}
	}
	return links
}

func (c chain) balancerLink(balancer readResult[corev1.Service]) *link {
	l := &link{Kind: explain.KindService, Name: c.listener.object.Status.SharedLoadBalancer.ServiceName}
	switch {
	case balancer.err != nil:
		return l.unknown(balancer.err)
	case balancer.missing():
		return l.notMade()
	}
	if problem := exposure.JudgeBalancer(balancer.object); problem != nil {
		return l.problem(problem)
	}
	return c.judgeService(l, balancer.object, nil)
}

// sliceLink looks for the ports of want in any slice that has the pod. Only the controller makes such a slice, so a new pod
// gets no traffic while the controller is away.
func sliceLink(want *discoveryv1.EndpointSlice, f *sharedFacts) *link {
	l := &link{Kind: sharedport.KindSlice, Name: want.Name}
	if f.slices.object == nil {
		return l.unknown(f.slices.err)
	}
	var live []discoveryv1.EndpointPort
	for _, slice := range f.slices.object.Items {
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

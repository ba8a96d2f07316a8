package diagnosis

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file reads and judges the links of a shared load balancer: its Service, and the pod's EndpointSlices.

// sharedFacts holds the objects that a Listener's status names on a shared load balancer.
type sharedFacts struct {
	balancer kube.Read[corev1.Service]
	slices   kube.Read[discoveryv1.EndpointSliceList] // all those of the load balancer
}

// gatherShared returns nil if l is nil, or has no number on a shared load balancer.
func gatherShared(ctx context.Context, c *kube.Cluster, l *v1alpha1.Listener) *sharedFacts {
	if l == nil || l.Status.SharedLoadBalancer == nil {
		return nil
	}
	name := l.Status.SharedLoadBalancer.ServiceName
	return &sharedFacts{
		balancer: kube.Get[corev1.Service](ctx, c, l.Namespace, name),
		slices:   kube.List[discoveryv1.EndpointSliceList](ctx, c, client.InNamespace(l.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: name}),
	}
}

func (c chain) sharedLinks() []*Link {
	f := c.all.shared[c.Name]
	if f == nil || c.ownListener() == nil {
		return nil
	}
	links := []*Link{c.balancerLink(f.balancer)}
	if f.balancer.Object != nil && c.service.Object != nil {
		for _, want := range sharedport.SlicesOf(c.pod, []sharedport.Backend{{Listener: c.listener.Object, Service: c.service.Object, Balancer: f.balancer.Object}}) {
			links = append(links, sliceLink(want, f))
		}
	}
	return links
}

func (c chain) balancerLink(balancer kube.Read[corev1.Service]) *Link {
	l := &Link{Kind: explain.KindService, Name: c.listener.Object.Status.SharedLoadBalancer.ServiceName}
	switch {
	case balancer.Err != nil:
		return l.unknown(balancer.Err)
	case balancer.Missing():
		return l.notMade()
	}
	if problem := exposure.JudgeBalancer(balancer.Object); problem != nil {
		return l.problem(problem)
	}
	return c.judgeService(l, balancer.Object, nil)
}

// sliceLink looks for the ports of want in any slice that has the pod. Only the controller makes such a slice, so a new pod
// gets no traffic while the controller is away.
func sliceLink(want *discoveryv1.EndpointSlice, f *sharedFacts) *Link {
	l := &Link{Kind: sharedport.KindSlice, Name: want.Name}
	if f.slices.Object == nil {
		return l.unknown(f.slices.Err)
	}
	var live []discoveryv1.EndpointPort
	for _, slice := range f.slices.Object.Items {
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

package exposure

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file applies a Listener's own source ranges, which are its spec.sourceRanges. They come last, after the class and the
// overrides, and can only take clients away.

// confined returns what is left of an access with the Listener's own ranges.
func (l *Limits) confined(a access) access {
	if len(l.e.listener.Spec.SourceRanges) == 0 {
		return a
	}
	own, _ := parseRanges(l.e.listener.Spec.SourceRanges...)
	if limit, restricted := a.admitted(); restricted {
		own = own.intersect(limit)
	}
	a.hasRanges, a.ranges = true, own
	if !l.class.needsNodePorts {
		a.nodePorts, a.fixedNodePorts = new(false), l.class.fixedNodePorts
	}
	return a
}

// checkOwnRanges explains why the Listener's own ranges cannot hold on a Service with an access. The Listener then exposes nothing.
func (l *Limits) checkOwnRanges(a access) *explain.Problem {
	typed := l.e.listener.Spec.SourceRanges
	if len(typed) == 0 {
		return nil
	}
	invalid := func(format string, args ...any) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonInvalidSourceRanges, l.e.theListener(), format, args...)
	}
	const useBalancer = "use a class that gives each Listener a load balancer of its own, or remove the ranges, as the pod's option source-ranges: any does"
	own, mistake := parseRanges(typed...)
	limit, _ := a.admitted()
	switch {
	case mistake != nil:
		return invalid("%s", mistake.Cause).WithFix("%s", mistake.Fix)
	case l.e.way.serviceType != corev1.ServiceTypeLoadBalancer:
		return invalid("source ranges are asked for, and the way in of ListenerClass %q (%s) cannot enforce them", l.e.className, l.e.way.Kind).WithFix(useBalancer)
	case a.serviceType != corev1.ServiceTypeLoadBalancer || len(a.externalIPs) > 0:
		return invalid("source ranges are asked for, and the Service cannot enforce them, because an override gives it externalIPs or another type").WithFix(useBalancer)
	case len(l.confined(a).ranges) == 0:
		return invalid("the source ranges (%s) have no client in common with those that it has from its class (%s)", explain.List(own.strings()), explain.List(limit.strings())).
			WithFix("name networks within those")
	}
	return nil
}

// JudgeWithoutClass explains a Service that admits clients outside its Listener's own ranges, when the class is gone. Such a
// Service cannot be tightened, because nobody can tell any more whom the class has admitted.
func JudgeWithoutClass(l *v1alpha1.Listener, service *corev1.Service) *explain.Problem {
	own, mistake := parseRanges(l.Spec.SourceRanges...)
	admitted, restricted := accessOfService(service).admitted()
	if len(l.Spec.SourceRanges) == 0 || mistake == nil && restricted && len(admitted.beyond(own)) == 0 {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonInvalidSourceRanges, explain.Listener(l.Name), "its source ranges cannot be applied without its class").WithFix("create the class")
}

// OwnRangesWarnings finds the effects of a Listener's own ranges that their author may not expect. service may be nil.
func (e *Exposure) OwnRangesWarnings(service *corev1.Service) explain.Warnings {
	if len(e.listener.Spec.SourceRanges) == 0 || service == nil {
		return nil
	}
	var warnings explain.Warnings
	ignored := func(format string, args ...any) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonSettingIgnored, e.theListener(), format, args...)
	}
	class := e.accessOfClass()
	own, _ := parseRanges(e.listener.Spec.SourceRanges...)
	if limit, restricted := class.admitted(); restricted && len(own.beyond(limit)) > 0 {
		warnings.Add(ignored("%s is admitted only as far as it is within the source ranges of ListenerClass %q (%s)",
			explain.List(own.beyond(limit).strings()), e.className, explain.List(limit.strings())).WithFix("name networks within those, or use another class"))
	}
	if class.opensNodePorts() && !class.needsNodePorts && (e.hasFixedNodePorts() || mayForwardToNodePorts(service)) {
		warnings.Add(ignored("the Service has no node ports, because they would go around the source ranges").
			WithFix("if clients or the load balancer need them, have an administrator guard them in the nodes' firewall, "+
				"and set serviceOverrides: {spec: {allocateLoadBalancerNodePorts: true}} in ListenerClass %q", e.className))
	}
	return warnings
}

func (e *Exposure) hasFixedNodePorts() bool {
	return slices.ContainsFunc(e.ports, func(p v1alpha1.ListenerPort) bool { return p.NodePort != nil })
}

// mayForwardToNodePorts reports whether a Service's load balancer is a proxy, which sends traffic to node ports or to pods.
func mayForwardToNodePorts(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool {
		return i.IP == "" || ptr.Deref(i.IPMode, "") == corev1.LoadBalancerIPModeProxy
	})
}

// CheckRanges explains the first of some source ranges that does not parse.
func CheckRanges(typed []string) *explain.Problem {
	_, problem := parseRanges(typed...)
	return problem
}

// NarrowestRanges returns the source ranges that admit only those whom each of several lists admits. If a list has a mistake,
// it returns that list, which admits nobody and says why.
func NarrowestRanges(lists [][]string) []string {
	if len(slices.CompactFunc(slices.Clone(lists), slices.Equal)) == 1 {
		return lists[0]
	}
	common := ranges{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	for _, typed := range lists {
		parsed, mistake := parseRanges(typed...)
		if mistake != nil {
			return typed
		}
		common = parsed.intersect(common)
	}
	if len(common) == 0 {
		common = ranges{nobody[corev1.IPv4Protocol]}
	}
	return slices.Sorted(slices.Values(common.strings()))
}

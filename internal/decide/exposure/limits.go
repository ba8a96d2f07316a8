package exposure

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Limits say who may get in to a Listener's pods. They hold whatever else is wrong with the Listener.
//
// Usually the Service's manifest is within them, and writing it is enough. If it cannot be made or written, the controller
// tightens the live Service, and then judges it. A Service that is still beyond the limits is closed; see closed.go.
type Limits struct {
	e *Exposure

	class    access // what the class asks for
	asked    access // what the overrides ask for
	applied  access // what the Listener's own Service is given
	demanded access // what every way to the Listener's pods must have. It is stricter if the overrides cannot be applied.

	refusal *explain.Problem
	refused access // asked, if there is a refusal

	unenforced *explain.Problem // why the Listener's own source ranges cannot hold
}

// LimitsOf returns the limits of a Listener in a class. Unlike New, it cannot fail.
func LimitsOf(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, settings Settings) *Limits {
	return unchecked(l, class, settings).limits()
}

func (e *Exposure) limits() *Limits {
	class, asked := e.accessOfClass(), e.accessOfOverrides()
	narrowed := class.narrowed(asked)
	l := &Limits{e: e, class: class, asked: asked, applied: narrowed, demanded: narrowed}
	switch e.overridePolicy() {
	case v1alpha1.OverridesNone:
		l.applied = class
	case v1alpha1.OverridesAny:
		if e.way.Shared && asked.serviceType != "" {
			class = access{} // The class shapes the shared load balancer, and this is a second way in beside it.
		}
		l.applied, l.demanded = class.overlaid(asked), class.overlaid(asked)
	default:
		if l.refusal = e.widening(class, asked); l.refusal != nil {
			l.refused = asked
		}
	}
	l.unenforced = l.checkOwnRanges(l.applied)
	l.applied, l.demanded = l.confined(l.applied), l.confined(l.demanded)
	return l
}

// Refusal explains why the Listener's overrides are refused for letting somebody new in, or is nil.
func (l *Limits) Refusal() *explain.Problem { return l.refusal }

// InsideOnly reports whether the class means no client outside the cluster to get in.
func (l *Limits) InsideOnly() bool {
	return l.e.way.Trial.InsideOnly && l.applied.serviceType == corev1.ServiceTypeClusterIP
}

// shape gives a manifest its source ranges in the form that keeps everybody else out, and only the node ports that are
// allowed. live is the Service that exists, or nil.
func (a access) shape(spec *serviceSpec, live *corev1.Service) {
	isBalancer := *spec.Type == corev1.ServiceTypeLoadBalancer
	if len(spec.LoadBalancerSourceRanges) > 0 || isBalancer && a.hasRanges {
		spec.LoadBalancerSourceRanges = a.ranges.forFamilies(comingFamilies(spec, live)).strings()
	}
	if isBalancer && !a.opensNodePorts() {
		spec.WithAllocateLoadBalancerNodePorts(false)
	}
	for i, p := range spec.Ports {
		if isBalancer && !a.allowsNodePort(ptr.Deref(p.NodePort, 0)) {
			spec.Ports[i].NodePort = nil
		}
	}
}

// comingFamilies returns the IP families that a Service may have once its manifest is written. Some clouds refuse a range
// of a family that the Service lacks, so the live Service decides where it can.
func comingFamilies(spec *serviceSpec, live *corev1.Service) []corev1.IPFamily {
	policy := ptr.Deref(spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	switch {
	case live != nil && (spec.IPFamilyPolicy == nil || ptr.Equal(spec.IPFamilyPolicy, live.Spec.IPFamilyPolicy)):
		return slices.Concat(live.Spec.IPFamilies, spec.IPFamilies)
	case policy != corev1.IPFamilyPolicySingleStack:
		return slices.Sorted(maps.Keys(nobody))
	}
	return spec.IPFamilies
}

// Tighten changes the Listener's own Service, or its class's shared load balancer, so that it is within the limits. It
// gives up no address that the mending of a mistake would need again.
func (l *Limits) Tighten(service *corev1.Service) {
	a, spec := l.applied, &service.Spec
	if sharedport.IsBalancer(service) {
		if pool, _ := sharedport.PoolOf(service.Name); !l.e.way.Shared || pool != sharedport.PoolName(l.e.className) {
			return // It follows another class.
		}
		a = l.class
	}
	spec.ExternalIPs = slices.DeleteFunc(spec.ExternalIPs, l.forbidsExternalIP(a))
	listensOnNodePort := l.e.listener.Spec.SamePort && spec.Type == corev1.ServiceTypeNodePort
	switch {
	case spec.Type == corev1.ServiceTypeClusterIP, l.hasRefusedType(service):
	case l.InsideOnly() && !a.garbled && !listensOnNodePort:
		// The API server clears the other fields that only the old type can have.
		spec.Type, spec.LoadBalancerSourceRanges = corev1.ServiceTypeClusterIP, nil
		delete(service.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	case spec.Type == corev1.ServiceTypeLoadBalancer && a.serviceType == spec.Type:
		l.tightenBalancer(a, service)
	}
}

// tightenBalancer never loosens a Service on the word of overrides that are garbled, or of a Listener that is meant for another
// class than it can have.
func (l *Limits) tightenBalancer(a access, service *corev1.Service) {
	spec, live := &service.Spec, accessOfService(service)
	admitted, _ := a.admitted()
	if live.hasRanges && (a.garbled || ClassName(l.e.listener) != l.e.className && !sharedport.IsBalancer(service)) {
		admitted = live.ranges.intersect(admitted)
	}
	if len(admitted) > 0 && (a.hasRanges || len(live.ranges.beyond(admitted)) > 0) {
		spec.LoadBalancerSourceRanges = admitted.forFamilies(spec.IPFamilies).strings()
	}
	if !a.opensNodePorts() {
		spec.AllocateLoadBalancerNodePorts = new(false)
	}
	for i, p := range spec.Ports {
		if !a.allowsNodePort(p.NodePort) {
			spec.Ports[i].NodePort = 0 // Kubernetes keeps the node ports that it has allocated.
		}
	}
	for _, key := range a.restrictingKeys() {
		if _, has := service.Annotations[key]; (!has || !a.garbled) && !slices.Contains(l.contestedKeys(service), key) {
			service.Annotations = labels.Merge(service.Annotations, map[string]string{key: a.annotations[key]})
		}
	}
}

// hasRefusedType reports whether the Listener's own Service has a type that only a refused override gives it.
func (l *Limits) hasRefusedType(service *corev1.Service) bool {
	return service.Spec.Type == l.refused.serviceType && l.refused.serviceType != l.e.ownType(l.class) && !sharedport.IsBalancer(service)
}

// forbidsExternalIP tells the externalIPs that must go: those of overrides that are not applied, and any that would go around
// the source ranges. Other tools may add their own.
func (l *Limits) forbidsExternalIP(a access) func(string) bool {
	_, restricted := a.admitted()
	return func(ip string) bool {
		return !slices.Contains(a.externalIPs, ip) && (restricted || slices.Contains(l.asked.externalIPs, ip))
	}
}

// contestedKeys returns the annotations of the class that a Service has with the value of a refused override.
func (l *Limits) contestedKeys(service *corev1.Service) []string {
	return slices.DeleteFunc(changedKeys(l.class.annotations, l.refused.annotations), func(key string) bool {
		return service.Annotations[key] != l.refused.annotations[key]
	})
}

// Judge explains how a Service that leads to the Listener's pods is beyond the limits, or returns nil.
func (l *Limits) Judge(service *corev1.Service) *explain.Problem {
	a, spec := l.demanded, service.Spec
	if sharedport.IsBalancer(service) {
		a = l.confined(l.class.narrowed(l.asked)) // No override reaches it.
	}
	_, restricted := a.admitted()
	var excess string
	switch {
	case l.unenforced != nil:
		return l.unenforced
	case slices.ContainsFunc(spec.ExternalIPs, l.forbidsExternalIP(a)):
		excess = "has externalIPs"
	case spec.Type == corev1.ServiceTypeClusterIP:
	case l.hasRefusedType(service), a.serviceType != spec.Type && (a.serviceType != corev1.ServiceTypeLoadBalancer || !a.opensNodePorts()):
		excess = "is of type " + string(spec.Type)
	case spec.Type == corev1.ServiceTypeLoadBalancer:
		excess = l.balancerExcess(a, service)
	case restricted:
		excess = "has node ports, which source ranges cannot restrict"
	}
	if excess == "" {
		return nil
	}
	return l.beyond(explain.Service(service.Name), excess)
}

func (l *Limits) balancerExcess(a access, service *corev1.Service) string {
	limit, restricted := a.admitted()
	admitted, isRestricted := accessOfService(service).admitted()
	openFamily := len(service.Spec.LoadBalancerSourceRanges) > 0 && len(admitted.forFamilies(service.Spec.IPFamilies)) > len(admitted)
	balancerClass := ptr.Deref(service.Spec.LoadBalancerClass, "")
	differing := slices.DeleteFunc(a.restrictingKeys(), func(key string) bool { return service.Annotations[key] == a.annotations[key] })
	differing = append(differing, l.contestedKeys(service)...)
	switch {
	case restricted && (!isRestricted || openFamily || len(admitted.beyond(limit)) > 0):
		return "admits clients outside the source ranges that are asked for"
	case slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return !a.allowsNodePort(p.NodePort) }):
		return "has node ports"
	case balancerClass != a.balancerClass && (a.balancerClass != "" || balancerClass == l.refused.balancerClass):
		return "has another loadBalancerClass"
	case len(differing) > 0:
		return "lacks the right value of the annotation " + differing[0]
	}
	return ""
}

// JudgeRoute is Judge for a route that the controller could not bring up to date.
func (l *Limits) JudgeRoute(api *API, route Object) *explain.Problem {
	atFault := explain.Object{Kind: api.Kind, Name: route.GetName()}
	if api != l.e.way.RouteAPI || !l.e.way.isAttachedAsAsked(l.e, route) {
		return l.beyond(atFault, "is not the class's way in")
	}
	if _, restricted := l.demanded.admitted(); restricted {
		return l.beyond(atFault, "takes no source ranges")
	}
	return nil
}

func (l *Limits) beyond(object explain.Object, excess string) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonFieldOverridden, object, "%s %q %s", object.Kind, object.Name, excess).
		WithFix("find the webhook or controller that changes it, and exempt it there, or ask for the same in ListenerClass %q", l.e.className)
}

package exposure

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/gatewayport"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The ways in through a Gateway of the Gateway API. They differ only in the kind of route.
const (
	KindTLSRoute  Kind = "TLSRoute"
	KindHTTPRoute Kind = "HTTPRoute"
)

var gatewayTrial = Trial{
	PortName:      func(class *v1alpha1.ListenerClassSpec) string { return class.Gateway.Port },
	IfUnreachable: "check that the host name leads to the Gateway, and that this machine may reach the Gateway on that port",
}

var tlsRouteWay = Way{
	Kind: KindTLSRoute, RouteAPI: &tlsRouteAPI, ParentAPI: &gatewayAPI, Trial: gatewayTrial,
	chosenBy: func(class *v1alpha1.ListenerClassSpec) bool {
		return class.Gateway != nil && class.Gateway.Protocol != v1alpha1.GatewayProtocolHTTP
	},
	serviceType: corev1.ServiceTypeClusterIP,
	rules:       tlsRouteRules{},
}

var httpRouteWay = Way{
	Kind: KindHTTPRoute, RouteAPI: &httpRouteAPI, ParentAPI: &gatewayAPI, Trial: gatewayTrial,
	chosenBy: func(class *v1alpha1.ListenerClassSpec) bool {
		return class.Gateway != nil && class.Gateway.Protocol == v1alpha1.GatewayProtocolHTTP
	},
	serviceType: corev1.ServiceTypeClusterIP,
	rules:       httpRouteRules{},
}

var (
	gatewayAPI   = gatewayKind("Gateway", "the Gateway API", func() Object { return &gatewayv1.Gateway{} })
	httpRouteAPI = gatewayKind("HTTPRoute", "the Gateway API", func() Object { return &gatewayv1.HTTPRoute{} })
	tlsRouteAPI  = gatewayKind("TLSRoute", "the Gateway API 1.5 or later", func() Object { return &gatewayv1.TLSRoute{} })
)

func gatewayKind(kind, comesWith string, empty func() Object) API {
	return API{
		Kind: kind, Resource: schema.GroupVersion(gatewayv1.GroupVersion).WithResource(strings.ToLower(kind) + "s"),
		AddToScheme: gatewayv1.Install, New: empty, FixIfMissing: "install " + comesWith + ", or use another class",
	}
}

// reasonPortNotOpen is a warning that only "kubectl listener why" gives.
const reasonPortNotOpen = "PortNotOpen"

type (
	gatewayRules   struct{ routedRules }
	tlsRouteRules  struct{ gatewayRules }
	httpRouteRules struct{ gatewayRules }
)

func (gatewayRules) check(e *Exposure) *explain.Problem {
	problem := e.chooseRoutedPort("gateway.port", e.class.Gateway.Port)
	if problem == nil {
		e.routed.template = e.class.Gateway.Host
		e.routed.host, problem = e.host("gateway.host", e.class.Gateway.Host, "")
	}
	return problem
}

func (gatewayRules) parent(class *v1alpha1.ListenerClassSpec) types.NamespacedName {
	return types.NamespacedName{Namespace: class.Gateway.ParentRef.Namespace, Name: class.Gateway.ParentRef.Name}
}

func (tlsRouteRules) isAttachedAsAsked(e *Exposure, route Object) bool {
	return equality.Semantic.DeepDerivative(e.parentRefs(), route.(*gatewayv1.TLSRoute).Spec.CommonRouteSpec)
}

func (httpRouteRules) isAttachedAsAsked(e *Exposure, route Object) bool {
	return equality.Semantic.DeepDerivative(e.parentRefs(), route.(*gatewayv1.HTTPRoute).Spec.CommonRouteSpec)
}

func (tlsRouteRules) route(e *Exposure, _ Observed) (RoutePlan, *explain.Problem) {
	m, problem := routeManifest(e, gatewayv1.TLSRouteSpec{
		CommonRouteSpec: e.parentRefs(),
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(e.routed.host)},
		Rules:           []gatewayv1.TLSRouteRule{{BackendRefs: []gatewayv1.BackendRef{e.backendRef()}}},
	}, refuseSpec)
	return RoutePlan{Manifest: m}, problem
}

func (httpRouteRules) route(e *Exposure, _ Observed) (RoutePlan, *explain.Problem) {
	m, problem := routeManifest(e, gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: e.parentRefs(),
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(e.routed.host)},
		Rules:           []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: e.backendRef()}}}},
	}, refuseSpec)
	return RoutePlan{Manifest: m}, problem
}

func (e *Exposure) parentRefs() gatewayv1.CommonRouteSpec {
	gateway := e.Parent()
	ref := gatewayv1.ParentReference{Name: gatewayv1.ObjectName(gateway.Name), Namespace: new(gatewayv1.Namespace(gateway.Namespace))}
	if section := e.class.Gateway.ParentRef.SectionName; section != "" {
		ref.SectionName = new(gatewayv1.SectionName(section))
	}
	return gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{ref}}
}

func (e *Exposure) backendRef() gatewayv1.BackendRef {
	return gatewayv1.BackendRef{BackendObjectReference: gatewayv1.BackendObjectReference{
		Name: gatewayv1.ObjectName(e.serviceName()), Port: new(e.routed.port.Port),
	}}
}

// refuseSpec refuses any override of a Gateway API route's spec. That spec holds only the Gateway, the host names and
// the backends, and an override may change none of them.
func refuseSpec[Spec any](_ *Spec, patch Spec) *explain.Problem {
	if reflect.ValueOf(patch).IsZero() {
		return nil
	}
	return badOverride("may set only the metadata of a Gateway API route, not its parentRefs, hostnames or backend rules").WithFix("use gateway in a class")
}

func (gatewayRules) findEndpoints(e *Exposure, o Observed) endpoints {
	gateway, exists := o.Parent.(*gatewayv1.Gateway)
	if !exists {
		return endpoints{noTraffic: e.gatewayUnfit("does not exist").WithFix("create it, or correct gateway.parentRef in ListenerClass %q", e.className)}
	}
	choice, err := gatewayport.Choose(gateway, e.gatewayRoute(o))
	if err != nil {
		return endpoints{noTraffic: e.gatewayUnfit("does not fit: %v", err).WithFix("change its listeners, or correct gateway in ListenerClass %q", e.className)}
	}
	notAccepted := explain.Waiting(v1alpha1.ReasonWaitingForRoute, e.theRoute(), "Gateway %q has not accepted %s %q yet", e.Parent(), e.way.Kind, e.serviceName()).
		WithFix("if this lasts, check that the Gateway's controller is running")
	var status gatewayv1.RouteStatus
	switch r := o.Route.(type) {
	case *gatewayv1.TLSRoute:
		status = r.Status.RouteStatus
	case *gatewayv1.HTTPRoute:
		status = r.Status.RouteStatus
	default:
		return endpoints{noHost: notAccepted}
	}
	ports := map[string]int32{e.routed.port.Name: choice.Port}
	accepted, err := address.Accepted(gateway, o.Route, status)
	switch {
	case err != nil:
		return endpoints{ports: ports, noTraffic: e.gatewayRejected(choice, err)}
	case !accepted:
		return endpoints{ports: ports, noHost: notAccepted}
	}
	return endpoints{hosts: []string{e.routed.host}, ports: ports}
}

func (e *Exposure) gatewayRoute(o Observed) gatewayport.Route {
	r := gatewayport.Route{Rule: e.class.Gateway, Namespace: e.listener.Namespace, NamespaceLabels: o.NamespaceLabels, Host: e.routed.host}
	if status := e.listener.Status; status.Type == string(e.way.Kind) && len(status.IngressAddresses) > 0 {
		r.PublishedPort = status.IngressAddresses[0].Ports[e.routed.port.Name]
	}
	return r
}

func (e *Exposure) gatewayUnfit(format string, args ...any) *explain.Problem {
	gateway := explain.Object{Kind: gatewayAPI.Kind, Name: e.Parent().Name}
	return explain.Broken(v1alpha1.ReasonGatewayNotFound, gateway, "Gateway %q %s", e.Parent(), fmt.Sprintf(format, args...))
}

func (e *Exposure) gatewayRejected(choice gatewayport.Choice, why error) *explain.Problem {
	if choice.Excluded != "" {
		return explain.Broken(v1alpha1.ReasonRouteRejected, e.theRoute(), "%s %q was rejected: %v, and %s", e.way.Kind, e.serviceName(), why, choice.Excluded).
			WithFix("widen allowedRoutes of Gateway %q, or correct gateway in ListenerClass %q", e.Parent(), e.className)
	}
	return explain.Broken(v1alpha1.ReasonRouteRejected, e.theRoute(), "%s %q was rejected: %v", e.way.Kind, e.serviceName(), why).
		WithFix("check allowedRoutes and the listeners of Gateway %q", e.Parent())
}

// Warn reports a published port that the Gateway listens on, but that the load balancer in front of the Gateway does
// not open. For example, Traefik listens on 8443, while its load balancer takes clients on 443.
func (gatewayRules) Warn(s Surroundings) *explain.Problem {
	gateway, known := s.Parent.(*gatewayv1.Gateway)
	if !known || len(s.Listener.Status.IngressAddresses) == 0 {
		return nil
	}
	for _, front := range s.Balancers() {
		ingress := front.Status.LoadBalancer.Ingress[0]
		hasItsAddress := func(a gatewayv1.GatewayStatusAddress) bool {
			return a.Value == ingress.IP || a.Value == ingress.Hostname
		}
		if !slices.ContainsFunc(gateway.Status.Addresses, hasItsAddress) {
			continue
		}
		var open []int32
		for _, port := range front.Spec.Ports {
			open = append(open, port.Port)
		}
		for name, published := range s.Listener.Status.IngressAddresses[0].Ports {
			if !slices.Contains(open, published) {
				return explain.Broken(reasonPortNotOpen, explain.Listener(s.Listener.Name),
					"port %d is published, and Service %s/%s, in front of Gateway %q, takes clients only on %v", published, front.Namespace, front.Name, gateway.Name, open).
					WithFix("set advertisedPorts: {%s: PORT} in ListenerClass %q", name, s.ClassName)
			}
		}
	}
	return nil
}

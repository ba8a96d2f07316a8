package listener

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Kind is the way in to a Listener's pods. It is shown as status.type.
type Kind string

// The kinds of exposure. The last three are also the kinds of the objects that we make.
const (
	KindClusterIP    Kind = "ClusterIP"
	KindNodePort     Kind = "NodePort"
	KindLoadBalancer Kind = "LoadBalancer"
	KindRoute        Kind = "Route"
	KindTLSRoute     Kind = "TLSRoute"
	KindHTTPRoute    Kind = "HTTPRoute"
)

// Settings are the choices made for a whole installation.
type Settings struct {
	ClusterDomain        string
	AllowObjectOverrides bool
}

// Exposure is a Listener and its class, checked against each other.
type Exposure struct {
	listener *v1alpha1.Listener
	class    *v1alpha1.ListenerClassSpec
	settings Settings

	kind      Kind
	ports     []v1alpha1.ListenerPort
	routed    v1alpha1.ListenerPort // the one port that a route exposes
	routeHost string                // empty where OpenShift's router chooses
}

// ClassName returns the name of a Listener's class.
func ClassName(l *v1alpha1.Listener) string {
	return clean(l.Spec.ClassName)
}

// Expose checks that class can expose l.
func Expose(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, settings Settings) (*Exposure, *Problem) {
	e := &Exposure{listener: l, class: &class.Spec, settings: settings, kind: kindOf(&class.Spec)}
	var problem *Problem
	if e.ports, problem = checkPorts(l.Spec.Ports); problem != nil {
		return nil, problem
	}
	if problem = cmp.Or(e.checkSamePort(), e.planRoute()); problem != nil {
		return nil, problem
	}
	if e.class.AdvertisedHost != "" {
		if _, problem = e.advertisedHost("node"); problem != nil {
			return nil, problem
		}
	}
	return e, nil
}

// Kind returns the way in.
func (e *Exposure) Kind() Kind { return e.kind }

func kindOf(class *v1alpha1.ListenerClassSpec) Kind {
	switch {
	case class.Gateway != nil && class.Gateway.Protocol == v1alpha1.GatewayProtocolHTTP:
		return KindHTTPRoute
	case class.Gateway != nil:
		return KindTLSRoute
	case class.OpenShiftRoute != nil || class.ServiceType == v1alpha1.ServiceTypeOpenShiftRoute:
		return KindRoute
	}
	return Kind(class.ServiceType)
}

// Routed reports whether the way in is a route in front of the Service.
func (k Kind) Routed() bool {
	return k == KindRoute || k == KindTLSRoute || k == KindHTTPRoute
}

func (e *Exposure) serviceType() corev1.ServiceType {
	if e.kind.Routed() {
		return corev1.ServiceTypeClusterIP
	}
	return corev1.ServiceType(e.kind)
}

func (e *Exposure) serviceName() string {
	return v1alpha1.ServiceName(e.listener.Name)
}

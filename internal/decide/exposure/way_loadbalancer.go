package exposure

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/address"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// KindLoadBalancer is the way in through a load balancer that the cluster provides for the Listener's Service.
const KindLoadBalancer Kind = "LoadBalancer"

var balancerTrial = Trial{
	Billed: true,
	IfUnreachable: "check that the load balancer is not an internal one, and that its firewall and source ranges admit this machine; " +
		"if your cloud is slow to start a load balancer, raise --timeout",
}

var loadBalancerWay = Way{
	Kind:  KindLoadBalancer,
	Trial: balancerTrial,
	chosenBy: func(class *v1alpha1.ListenerClassSpec) bool {
		return class.ServiceType == v1alpha1.ServiceTypeLoadBalancer
	},
	serviceType: corev1.ServiceTypeLoadBalancer,
	rules:       loadBalancerRules{},
}

type loadBalancerRules struct{ usualRules }

func (loadBalancerRules) shapeService(e *Exposure, spec *serviceSpec) {
	e.setLoadBalancerFields(spec)
	if *spec.AllocateLoadBalancerNodePorts {
		e.setFixedNodePorts(spec)
	}
}

func (e *Exposure) setLoadBalancerFields(spec *serviceSpec) {
	spec.WithAllocateLoadBalancerNodePorts(ptr.Deref(e.class.LoadBalancerAllocateNodePorts, true))
	if class := ptr.Deref(e.class.LoadBalancerClass, ""); class != "" {
		spec.WithLoadBalancerClass(class)
	}
	e.setTrafficPolicy(spec)
}

func (loadBalancerRules) findEndpoints(e *Exposure, o Observed) endpoints {
	return e.balancerEndpoints(o.Service, e.clientPorts(o.Service))
}

// balancerEndpoints returns the addresses of a LoadBalancer Service, with ports.
func (e *Exposure) balancerEndpoints(service *corev1.Service, ports map[string]int32) endpoints {
	hosts, err := address.OfLoadBalancer(service, e.class)
	found := endpoints{hosts: hosts, ports: ports}
	switch {
	case err != nil:
		found.noHost = explain.Broken(v1alpha1.ReasonInvalidAddress, explain.Service(service.Name), "the load balancer of Service %q has no usable address: %v", service.Name, err).
			WithFix("mend the load balancer, or set advertisedHost in ListenerClass %q", e.className)
	case len(hosts) == 0:
		found.noHost = waitingForBalancer(service, e.className)
	}
	return found
}

func waitingForBalancer(service *corev1.Service, className string) *explain.Problem {
	// These are the causes that the Service's Events do not show.
	hint := "kube-vip waits for endpoints unless the class has the service annotation kube-vip.io/allow-reconcile-without-endpoints: \"true\", " +
		"as examples/classes/kube-vip.yaml does. On k3s, two LoadBalancer Services cannot share a port number, so use a NodePort class. " +
		"On EKS, a Service that was of another type at first gets no default loadBalancerClass, so set that in the ListenerClass and delete the Service"
	if class := service.Spec.LoadBalancerClass; class != nil {
		hint = fmt.Sprintf("Only a controller for the loadBalancerClass %q serves this Service", *class)
	}
	return explain.Waiting(v1alpha1.ReasonWaitingForLoadBalancer, explain.Service(service.Name), "the load balancer of Service %q has no address yet", service.Name).
		WithFix("if this lasts, see that Service's Events with `kubectl describe service -n %s %s`; without a load balancer controller, use a NodePort class, "+
			"and with one that waits for endpoints, set advertisedHost in ListenerClass %q. %s", service.Namespace, service.Name, className, hint)
}

func (loadBalancerRules) JudgeService(s Surroundings) (string, *explain.Problem) {
	if len(s.Service.Status.LoadBalancer.Ingress) > 0 {
		return string(s.Service.Spec.Type), nil
	}
	if problem := knownPlatformLimit(s); problem != nil {
		return "", problem
	}
	hostIsAdvertised := s.Class != nil && s.Class.Spec.AdvertisedHost != ""
	// The class could not be read. A Listener that is ready without a load balancer must have an advertisedHost.
	if s.Class == nil && s.Listener != nil {
		hostIsAdvertised = Readiness(s.Listener) == nil
	}
	if hostIsAdvertised {
		return "LoadBalancer with no address yet, which the Listener does not wait for", nil
	}
	return "", waitingForBalancer(s.Service, s.ClassName)
}

// knownPlatformLimit explains why a LoadBalancer Service has no address, if the cluster is k3s or EKS and a known
// limit of its default load balancer applies. Otherwise it returns nil.
func knownPlatformLimit(s Surroundings) *explain.Problem {
	service := explain.Service(s.Service.Name)
	switch {
	case s.Service.Spec.LoadBalancerClass != nil:
	case strings.Contains(s.KubeletVersion, "+k3s"):
		for _, other := range s.Balancers() {
			for _, port := range s.Service.Spec.Ports {
				if slices.ContainsFunc(other.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
					return explain.Broken(v1alpha1.ReasonWaitingForLoadBalancer, service,
						"the load balancer of k3s opens port %d on the nodes themselves, and Service %s/%s already has it", port.Port, other.Namespace, other.Name).
						WithFix("use a NodePort class, or a load balancer that gives each Service an address of its own")
				}
			}
		}
	case strings.Contains(s.KubeletVersion, "-eks-"):
		return explain.Waiting(v1alpha1.ReasonWaitingForLoadBalancer, service,
			"the load balancer of Service %q has no address yet, and it has no loadBalancerClass, which EKS fills in only when a Service is created", service.Name).
			WithFix("if this lasts, set loadBalancerClass in ListenerClass %q, and delete the Service", s.ClassName)
	}
	return nil
}

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Listener exposes the pods that mount it, in the way that its class prescribes, and reports where clients can
// reach them. A volume that names a class gets one by itself; write one to share an address among pods.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=listener-csi
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=`.spec.className`
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.status.type`
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=`.status.ingressAddresses[0].address`
// +kubebuilder:printcolumn:name=Ports,type=string,JSONPath=`.status.portSummary`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Mounted,type=string,JSONPath=`.status.conditions[?(@.type=="Mounted")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Service,type=string,JSONPath=`.status.serviceName`,priority=1
// +kubebuilder:printcolumn:name=Shared Balancer,type=string,JSONPath=`.status.sharedLoadBalancer.serviceName`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Listener struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to expose, and by which class.
	//
	// samePort, sourceRanges, and nodePort and targetPortName in a port, are additions of listener-csi, which Stackable's
	// listener-operator lacks.
	Spec ListenerSpec `json:"spec"`

	// Where clients can reach the pods, or why they cannot.
	// +nullable
	Status ListenerStatus `json:"status,omitzero"`
}

// ListenerSpec says what to expose.
type ListenerSpec struct {
	// The name of the ListenerClass that decides how the pods are exposed.
	// +nullable
	ClassName string `json:"className,omitempty"`

	// The ports to expose, at most 100.
	// +nullable
	Ports []ListenerPort `json:"ports,omitempty"`

	// Labels that a pod must have, beyond mounting this Listener, to receive its traffic.
	ExtraPodSelectorLabels map[string]string `json:"extraPodSelectorLabels,omitempty"`

	// Whether pods that are not ready receive traffic too. Left out, it is true; an explicit null is false.
	// +optional
	// +nullable
	// +kubebuilder:default=true
	PublishNotReadyAddresses *bool `json:"publishNotReadyAddresses"`

	// Partial objects, of at most 64 KiB in all, each merged over the Service or route with the same apiVersion, kind and
	// name. They win over the class, as far as its allowOverrides lets them.
	//
	// Without a name or a namespace, an entry means the Listener's. It cannot set owners, the label by which the Service
	// selects its pods, the host or backend of a Route, or anything in the spec of a TLSRoute or HTTPRoute.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	ObjectOverrides []runtime.RawExtension `json:"objectOverrides,omitempty"`

	// Sends traffic to the port number that is advertised, for servers that can only advertise the port that they
	// listen on. The pod finds the number in its volume, as listener.bind-port.<name>.
	SamePort bool `json:"samePort,omitempty"`

	// Of the clients that the class admits, admits only those in these networks. It needs a load balancer of the Listener's own.
	//
	// The Service then has no node ports, which would go around the ranges, unless the class's serviceOverrides set
	// allocateLoadBalancerNodePorts to true. If a range does not parse, or the way in cannot enforce ranges, the Listener
	// exposes nothing.
	// +kubebuilder:validation:MaxItems=1000
	SourceRanges []string `json:"sourceRanges,omitempty"`
}

// ListenerPort is one port of the pods.
type ListenerPort struct {
	// The port's name in the status and in the volume's files: lower-case letters, digits and dashes.
	Name string `json:"name"`

	// The port number that the pods listen on.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	Port int32 `json:"port"` // The API server does not check the format int32, and one number past it would stop every watch.

	// TCP (the default), UDP or SCTP. All protocols of one port number get the same node port.
	// +nullable
	Protocol string `json:"protocol,omitempty"`

	// A fixed node port, where the class allocates node ports. One that is taken is an error.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	NodePort *int32 `json:"nodePort,omitempty"`

	// Sends the traffic to each pod's container port of this name, whatever its number there. It has no effect with
	// samePort.
	//
	// The controller sets it while the pods of a shared claim disagree on a port's number.
	// +kubebuilder:validation:MaxLength=15
	TargetPortName string `json:"targetPortName,omitempty"`
}

// ListenerStatus says where a Listener can be reached.
type ListenerStatus struct {
	// The name of the Service, and of the route if there is one.
	// +nullable
	ServiceName string `json:"serviceName,omitempty"`

	// Every address at which clients can reach the pods. The first is the default.
	//
	// A ClusterIP Listener has its Service's DNS name, or its cluster IPs. A load balancer has one address for each
	// ingress entry, and a route one for each admitted host. NodePort has one for each node that runs one of the pods or
	// has a claim pinned to it, and HostPort one for each pod. The NodePort Listener of an inline volume has its address as
	// soon as its pod has a node.
	//
	// There are at most 1,000, and at most 20,000 when multiplied by the number of ports. Beyond that, the first ones are
	// published, and the reason is InvalidAddress.
	// +optional
	// +nullable
	IngressAddresses []IngressAddress `json:"ingressAddresses"` // An empty list must be written: ZooKeeper's operator tells it from none.

	// NodePort only: the node port of each port, by name.
	// +nullable
	NodePorts map[string]int32 `json:"nodePorts,omitempty"`

	// The node ports from when the class was last a NodePort one. They are asked for again if it becomes one again.
	FormerNodePorts map[string]int32 `json:"formerNodePorts,omitempty"`

	// SharedLoadBalancer only: the load balancer that carries the Listener, and its ports there.
	SharedLoadBalancer *SharedPorts `json:"sharedLoadBalancer,omitempty"`

	// The class whose restrictions hold. While spec.className names none that the namespace can use, it is the last one
	// that it could.
	ClassName string `json:"className,omitempty"`

	// The class that the Service was last written for, while a change to another class is stuck.
	FormerClassName string `json:"formerClassName,omitempty"`

	// The way in: ClusterIP, NodePort, HostPort, LoadBalancer, SharedLoadBalancer, Route, TLSRoute or HTTPRoute.
	//
	// If the Service has another type than that way gives it, as after an override, this is the Service's type.
	Type string `json:"type,omitempty"`

	// The advertised ports on one line, for display.
	PortSummary string `json:"portSummary,omitempty"`

	// Why the Listener is not ready. It is set while the Ready condition is false.
	//
	// An Event that reports a problem has the same data as JSON, in its annotation listeners.stackable.tech/problem.
	Problem *Problem `json:"problem,omitempty"`

	// What is amiss, though it keeps no address from being published.
	Warnings []Warning `json:"warnings,omitempty"`

	// The conditions Ready and Mounted. If Ready is false, its message names the cause and the fix. The reasons
	// WaitingForService, WaitingForLoadBalancer, WaitingForRoute, WaitingForDNS and WaitingForPods usually pass by
	// themselves. The others are ClassNotFound, ClassNotAllowed, InvalidPorts, InvalidTemplate, InvalidOverrides,
	// InvalidSourceRanges, InvalidAddress, SamePortUnavailable, NameConflict, NodePortUnavailable, SharedPortUnavailable,
	// WriteRefused, APINotInstalled, RouteRejected, GatewayNotFound, FieldOverridden, EndpointConflict and Released. Mounted
	// is false, with the reason NoPod, once no pod has mounted the Listener for five seconds.
	//
	// Ready's message also says if the Listener is closed: it then keeps its address, and leads to no pod. A Listener that
	// is not mounted keeps its Service, and a load balancer goes on being billed, until its class's releaseUnmountedAfter.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SharedPorts are the ports that a Listener has on a shared load balancer.
type SharedPorts struct {
	// The name of the load balancer's Service.
	ServiceName string `json:"serviceName"`

	// The number of each port there, by name.
	Ports map[string]int32 `json:"ports"`
}

// Warning is something about a Listener that a person should look at.
type Warning struct {
	// One of FieldOverridden, EndpointConflict, SettingIgnored, ListenerShared, NameConflict and WriteRefused.
	Reason string `json:"reason"`

	// The cause, and then the fix.
	Message string `json:"message"`

	// What is amiss, in words for a person.
	Cause string `json:"cause,omitempty"`

	// What would mend it.
	Fix string `json:"fix,omitempty"`
}

// IngressAddress is one address at which clients can connect.
type IngressAddress struct {
	// An IP or a host name.
	Address string `json:"address"`

	// Whether address is an IP or a Hostname.
	AddressType AddressType `json:"addressType"`

	// The port that clients connect to at this address, by port name.
	Ports map[string]int32 `json:"ports"`
}

// AddressType tells an IP from a host name.
// +kubebuilder:validation:Enum=IP;Hostname
type AddressType string

// The address types.
const (
	AddressTypeIP       AddressType = "IP"
	AddressTypeHostname AddressType = "Hostname"
)

// ListenerList is a list of Listeners.
// +kubebuilder:object:root=true
type ListenerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Listener `json:"items"`
}

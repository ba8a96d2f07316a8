package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ListenerClass is an administrator's policy for exposing pods: which kind of Service or route to make, and
// which address to tell clients. Workloads name a class, and so move between clusters unchanged.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=listener-csi
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.spec.serviceType`
// +kubebuilder:printcolumn:name=Prefers,type=string,JSONPath=`.spec.preferredAddressType`
// +kubebuilder:printcolumn:name=Pinned,type=boolean,JSONPath=`.spec.pinnedNodePorts`
// +kubebuilder:printcolumn:name=Advertised Host,type=string,JSONPath=`.spec.advertisedHost`
// +kubebuilder:printcolumn:name=Gateway,type=string,JSONPath=`.spec.gateway.parentRef.name`,priority=1
// +kubebuilder:printcolumn:name=Route TLS,type=string,JSONPath=`.spec.openshiftRoute.tls`,priority=1
// +kubebuilder:printcolumn:name=Shared From,type=integer,JSONPath=`.spec.sharedLoadBalancer.firstPort`,priority=1
// +kubebuilder:printcolumn:name=Shared To,type=integer,JSONPath=`.spec.sharedLoadBalancer.lastPort`,priority=1
// +kubebuilder:printcolumn:name=Host Ports,type=boolean,JSONPath=`.spec.hostPorts`,priority=1
// +kubebuilder:printcolumn:name=Waits For DNS,type=boolean,JSONPath=`.spec.waitForDNS`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ListenerClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// How the Listeners of this class are exposed. An edit takes effect on all of them.
	//
	// Stackable's listener-operator knows only serviceType (without OpenShiftRoute), serviceExternalTrafficPolicy,
	// loadBalancerClass, loadBalancerAllocateNodePorts, serviceAnnotations, serviceOverrides, preferredAddressType and
	// pinnedNodePorts. The other fields are additions of listener-csi.
	Spec ListenerClassSpec `json:"spec"`
}

// ListenerClassSpec says how to expose a Listener.
//
// +kubebuilder:validation:XValidation:rule="!has(self.openshiftRoute) || self.serviceType in ['ClusterIP', 'OpenShiftRoute']",message="openshiftRoute needs serviceType ClusterIP, because the router is the way in"
// +kubebuilder:validation:XValidation:rule="!has(self.gateway) || self.serviceType == 'ClusterIP'",message="gateway needs serviceType ClusterIP, because the Gateway is the way in"
// +kubebuilder:validation:XValidation:rule="!(has(self.gateway) && has(self.openshiftRoute))",message="gateway and openshiftRoute exclude each other; make a class for each"
// +kubebuilder:validation:XValidation:rule="!has(self.nodeAddress) || self.serviceType == 'NodePort' || (has(self.hostPorts) && self.hostPorts)",message="nodeAddress needs serviceType NodePort, or hostPorts; nothing else publishes a node's address"
// +kubebuilder:validation:XValidation:rule="!(has(self.nodeAddress) && has(self.advertisedHost))",message="advertisedHost replaces the address that nodeAddress would choose; keep one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.releasePinAfter) || (self.serviceType == 'NodePort' && self.pinnedNodePorts) || (has(self.hostPorts) && self.hostPorts && self.pinnedNodePorts)",message="releasePinAfter needs pinnedNodePorts: true, with serviceType NodePort or hostPorts; nothing else is pinned"
// +kubebuilder:validation:XValidation:rule="!has(self.advertisedHost) || self.serviceType == 'NodePort' || !self.advertisedHost.matches('(?i)[{] *node *[}]') || (has(self.hostPorts) && self.hostPorts)",message="{node} in advertisedHost needs serviceType NodePort, or hostPorts; no other address belongs to one node"
// +kubebuilder:validation:XValidation:rule="!has(self.sharedLoadBalancer) || self.serviceType == 'LoadBalancer'",message="sharedLoadBalancer needs serviceType LoadBalancer"
// +kubebuilder:validation:XValidation:rule="!has(self.sharedLoadBalancer) || !has(self.serviceExternalTrafficPolicy) || self.serviceExternalTrafficPolicy != 'Local'",message="sharedLoadBalancer cannot work with serviceExternalTrafficPolicy Local, because a load balancer checks a node for the whole Service and not for each port; use Cluster"
// +kubebuilder:validation:XValidation:rule="!has(self.hostPorts) || !self.hostPorts || self.serviceType == 'ClusterIP'",message="hostPorts needs serviceType ClusterIP, because the pod's own node is the way in"
// +kubebuilder:validation:XValidation:rule="!has(self.hostPorts) || !self.hostPorts || !(has(self.gateway) || has(self.openshiftRoute))",message="hostPorts excludes gateway and openshiftRoute; make a class for each"
type ListenerClassSpec struct {
	// The type of each Listener's Service.
	//
	// OpenShiftRoute is short for ClusterIP with `openshiftRoute: {}`. Prefer the long form, which Stackable's
	// secret-operator can parse.
	ServiceType ServiceType `json:"serviceType"`

	// Which kind of address to publish where both exist. HostnameConservative means IP for NodePort and hostPorts, since
	// node names seldom resolve outside, and Hostname otherwise.
	// +kubebuilder:default=HostnameConservative
	PreferredAddressType PreferredAddressType `json:"preferredAddressType,omitempty"`

	// NodePort and hostPorts only: ties a claim to the node where its pod first runs,
	// so that the address survives restarts.
	//
	// The pod cannot start while that node is away; see releasePinAfter. Turning this off frees no claim that is already
	// pinned.
	// +kubebuilder:default=false
	PinnedNodePorts bool `json:"pinnedNodePorts,omitempty"`

	// The Service's externalTrafficPolicy: Cluster or Local. Ignored for ClusterIP.
	// +nullable
	// +kubebuilder:validation:Pattern=`^(Cluster|Local)$`
	ServiceExternalTrafficPolicy string `json:"serviceExternalTrafficPolicy,omitempty"` // An enum would refuse null.

	// LoadBalancer only: the Service's loadBalancerClass. Kubernetes does not let it change on an existing load balancer.
	//
	// If you add it too late, the Listeners report WriteRefused, and lead to no pod. Take it out again, or delete their
	// Services, which are then made anew with other addresses.
	// +nullable
	LoadBalancerClass *string `json:"loadBalancerClass,omitempty"`

	// LoadBalancer only: whether the Service also gets node ports, which its source ranges do not cover. Turning it off
	// closes those that exist.
	// +kubebuilder:default=true
	LoadBalancerAllocateNodePorts *bool `json:"loadBalancerAllocateNodePorts,omitempty"`

	// Annotations for each Service, copied as they are.
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`

	// A partial Service, of at most 64 KiB, that is merged over each Service.
	//
	// Maps merge, ports merge by number, and other lists are replaced. It cannot set owners, the label by which the
	// Service selects its pods, the type ExternalName, or the type ClusterIP in a NodePort class. With sharedLoadBalancer,
	// it cannot set the selector, the ports, the type or the traffic policy Local. After a mistake, the last good Service
	// stays, and the Listener reports InvalidOverrides.
	// +kubebuilder:pruning:PreserveUnknownFields
	ServiceOverrides *runtime.RawExtension `json:"serviceOverrides,omitempty"`

	// Selects, by their labels, the namespaces that may use this class. By default, all may.
	//
	// Any other namespace gets ClassNotAllowed. The Listeners that it already has are closed: they keep their addresses,
	// and lead to no pod until it is selected again. A selector that does not parse selects no namespace.
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`

	// What a Listener's objectOverrides may do. Narrowing, the default, allows all that lets nobody new in.
	//
	// With Narrowing, they may not change the Service's type, add externalIPs, widen the source ranges or turn node ports
	// on, and on a load balancer they may not change its class, or an annotation that this class sets. Any allows those
	// too. None allows no overrides.
	AllowOverrides OverridePolicy `json:"allowOverrides,omitempty"`

	// Annotations for each Service, whose values may hold {listener}, {namespace}, {pod} and {ordinal}.
	// They win over serviceAnnotations.
	// +kubebuilder:validation:MaxProperties=32
	ServiceAnnotationTemplates map[string]Template `json:"serviceAnnotationTemplates,omitempty"`

	// The host name or IP to publish instead of the discovered address, without waiting for that address. It may hold
	// {listener}, {namespace}, {pod}, {ordinal} and, for NodePort and hostPorts, {node}.
	//
	// Keep {namespace} as a whole label, so that no namespace can take the names of another. Making the name resolve is up
	// to you. {pod} and {ordinal} are known only for a Listener that was made for a volume.
	AdvertisedHost Template `json:"advertisedHost,omitempty"`

	// Port numbers to publish instead of the real ones, by port name, for clients behind a proxy or NAT.
	// +kubebuilder:validation:MaxProperties=100
	AdvertisedPorts map[string]PortNumber `json:"advertisedPorts,omitempty"`

	// NodePort and hostPorts only: where to find a node's address. It takes the place of preferredAddressType.
	NodeAddress *NodeAddress `json:"nodeAddress,omitempty"`

	// Frees a pinned claim once its Node object has been gone this long, for example "10m". A NotReady node does not
	// count.
	//
	// The Listener and its node ports stay, and the claim is pinned again where the pod lands.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 90s, 10m or 1h30m"
	ReleasePinAfter *metav1.Duration `json:"releasePinAfter,omitempty"`

	// Takes the Service from a volume's Listener that no pod has mounted for this long, for example "24h".
	//
	// The claim and the Listener stay, and a pod that returns gets a new address. A Listener that a user wrote is never
	// released. The time counts from the last transition of the Listener's Mounted condition.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 30m, 24h or 168h; there is no unit for days"
	ReleaseUnmountedAfter *metav1.Duration `json:"releaseUnmountedAfter,omitempty"`

	// Exposes one TCP port of each Listener through an OpenShift Route.
	OpenShiftRoute *OpenShiftRoute `json:"openshiftRoute,omitempty"`

	// Exposes one TCP port of each Listener through a shared Gateway, under a host name of its own.
	Gateway *Gateway `json:"gateway,omitempty"`

	// LoadBalancer only: puts all Listeners of a namespace behind one load balancer, and gives each of their ports a
	// number of its own there.
	//
	// The load balancer fields, the annotations and serviceOverrides then shape that shared Service. A Listener's own
	// Service is of type ClusterIP, so its nodePort has no effect. Each open port takes a node port, spare ones included,
	// unless loadBalancerAllocateNodePorts is false. A namespace can use about 7,000 numbers.
	//
	// A Listener that moves here keeps its old way in until its ports are on the shared Service, so a quota on load
	// balancers needs room for one more. While no controller runs, the numbers of a pod that has finished, and is not
	// deleted, go on leading to the IP that it had.
	SharedLoadBalancer *SharedLoadBalancer `json:"sharedLoadBalancer,omitempty"`

	// ClusterIP only: publishes the address of each pod's node with the pod's hostPort, or with the port's own number if
	// the pod is on the host's network.
	//
	// A port that has neither is left out, and so is a native sidecar's, which kubelet does not open. A pod with no port
	// left does not start. The option same-port works only where the hostPort equals the containerPort.
	//
	// A port's hostIP is never published. The port is left out if that is a loopback address, or if it does not cover the
	// InternalIP that is published. The ports of a Listener that you wrote are matched to the pod's by number and
	// protocol, or by targetPortName.
	HostPorts bool `json:"hostPorts,omitempty"`

	// Publishes a new host name only once it resolves, so that a server does not start with a name that it cannot look up.
	//
	// Where the name leads is not checked. A name that has been published stays, even if it stops resolving. If the
	// address changes to a name that does not resolve yet, running pods keep their last files until it does.
	WaitForDNS bool `json:"waitForDNS,omitempty"`

	// Shapes the certificates of the volumes that have the option tls. They get one without this field too.
	Certificate *ClassCertificate `json:"certificate,omitempty"`
}

// SharedLoadBalancer is the range of port numbers that the Listeners of a namespace share. A Listener keeps its numbers
// when the range changes.
type SharedLoadBalancer struct {
	// The lowest number that a port can get.
	FirstPort PortNumber `json:"firstPort"`

	// The highest number that a port can get.
	LastPort PortNumber `json:"lastPort"`

	// How many ports one load balancer takes before another is made. A number that carries both TCP and UDP counts twice.
	//
	// All ports of one Listener are on the same load balancer. The default is the limit of a Network Load Balancer on AWS.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	PortsPerBalancer int32 `json:"portsPerBalancer,omitempty"`
}

// ServiceType is the way in to a Listener's pods.
// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer;OpenShiftRoute
type ServiceType string

// The service types.
const (
	ServiceTypeClusterIP      ServiceType = "ClusterIP"
	ServiceTypeNodePort       ServiceType = "NodePort"
	ServiceTypeLoadBalancer   ServiceType = "LoadBalancer"
	ServiceTypeOpenShiftRoute ServiceType = "OpenShiftRoute"
)

// OverridePolicy says what a Listener's objectOverrides may do.
// +kubebuilder:validation:Enum=Narrowing;Any;None
type OverridePolicy string

// The policies for overrides.
const (
	OverridesNarrowing OverridePolicy = "Narrowing"
	OverridesAny       OverridePolicy = "Any"
	OverridesNone      OverridePolicy = "None"
)

// PreferredAddressType chooses between an IP and a host name.
// +kubebuilder:validation:Enum=IP;Hostname;HostnameConservative
type PreferredAddressType string

// The address preferences.
const (
	PreferIP                   PreferredAddressType = "IP"
	PreferHostname             PreferredAddressType = "Hostname"
	PreferHostnameConservative PreferredAddressType = "HostnameConservative"
)

// Template is text with variables in braces.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="self.matches('(?i)^([^{}]|[{] *(listener|namespace|pod|ordinal|node) *[}])*$')",message="only {listener}, {namespace}, {pod}, {ordinal} and {node} may stand in braces"
type Template string

// PortNumber is a TCP or UDP port.
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=65535
type PortNumber int32

// NodeAddress says where to look for a node's address. The first match wins.
// +kubebuilder:validation:XValidation:rule="has(self.annotation) || has(self.types)",message="set annotation, types or both"
type NodeAddress struct {
	// A Node annotation that holds an IP or host name, or several with commas between them. It is tried before types.
	//
	// If one of them is not valid, the Listener reports InvalidAddress. It does not fall back to types, which might
	// publish a private address where you meant a public one.
	// +kubebuilder:validation:MaxLength=317
	Annotation string `json:"annotation,omitempty"`

	// The kinds of entry in the Node's status.addresses to try, in order: ExternalDNS, ExternalIP, Hostname, InternalDNS
	// or InternalIP.
	//
	// If there are none, a Node without the annotation gets its address by preferredAddressType.
	// +kubebuilder:validation:MaxItems=5
	// +kubebuilder:validation:items:Enum=ExternalDNS;ExternalIP;Hostname;InternalDNS;InternalIP
	Types []string `json:"types,omitempty"`
}

// OpenShiftRoute describes the Route of each Listener.
// +kubebuilder:validation:XValidation:rule="!has(self.host) || !self.host.matches('(?i)[{] *node *[}]')",message="host cannot hold {node}: a Route does not belong to one node"
type OpenShiftRoute struct {
	// The name of the port to expose. It may be left out where a Listener has one TCP port.
	// +kubebuilder:validation:MaxLength=63
	Port string `json:"port,omitempty"`

	// Passthrough hands TLS on port 443 to the pod, and needs clients that send SNI. None is plain HTTP on port 80.
	// +kubebuilder:default=Passthrough
	TLS RouteTLS `json:"tls,omitempty"`

	// The Route's host, which may hold {listener}, {namespace}, {pod} and {ordinal}. By default, each router shard gives
	// one in its own domain.
	//
	// Without a host, the Route gets the subdomain <Service>-<namespace>, for which a shard does not use the cluster's
	// appsDomain. If you remove the host, each Route is made anew, because OpenShift ignores an edit that clears one. A
	// host that did not come from the class, as after a restore from backup, stays until you delete the Route.
	Host Template `json:"host,omitempty"`
}

// RouteTLS is how a Route treats TLS.
// +kubebuilder:validation:Enum=Passthrough;None
type RouteTLS string

// The TLS modes of a Route.
const (
	RouteTLSPassthrough RouteTLS = "Passthrough"
	RouteTLSNone        RouteTLS = "None"
)

// Gateway describes the Gateway API route of each Listener.
// +kubebuilder:validation:XValidation:rule="!self.host.matches('(?i)[{] *node *[}]')",message="host cannot hold {node}: a route does not belong to one node"
type Gateway struct {
	// The Gateway that carries the traffic. It must allow routes from the Listeners' namespaces.
	ParentRef GatewayRef `json:"parentRef"`

	// TLS makes a TLSRoute, which passes TLS through by SNI. HTTP makes an HTTPRoute.
	// +kubebuilder:default=TLS
	Protocol GatewayProtocol `json:"protocol,omitempty"`

	// The name of the port to expose. It may be left out where a Listener has one TCP port.
	// +kubebuilder:validation:MaxLength=63
	Port string `json:"port,omitempty"`

	// The route's host name, which may hold {listener}, {namespace}, {pod} and {ordinal}.
	// It should differ for each Listener, and resolve to the Gateway.
	Host Template `json:"host"`
}

// GatewayRef names a Gateway, and optionally one of its listeners.
type GatewayRef struct {
	// The Gateway's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// The Gateway's namespace. By default, that of each Listener.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// The name of the Gateway's listener. By default, the first that fits the protocol and host, and admits the route.
	// +kubebuilder:validation:MaxLength=253
	SectionName string `json:"sectionName,omitempty"`
}

// GatewayProtocol chooses the kind of Gateway API route.
// +kubebuilder:validation:Enum=TLS;HTTP
type GatewayProtocol string

// The Gateway protocols.
const (
	GatewayProtocolTLS  GatewayProtocol = "TLS"
	GatewayProtocolHTTP GatewayProtocol = "HTTP"
)

// ListenerClassList is a list of ListenerClasses.
// +kubebuilder:object:root=true
type ListenerClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ListenerClass `json:"items"`
}

package v1alpha1

// ConditionReady is the main condition of a Listener, and the only one of a ListenerGroup and of a PodListeners.
const ConditionReady = "Ready"

// ConditionMounted says whether any pod mounts a Listener, or is about to.
const ConditionMounted = "Mounted"

// Reasons of a Listener's Mounted condition.
const (
	ReasonMounted = "Mounted"
	ReasonNoPod   = "NoPod"
)

// Reasons of a Listener's Ready condition. A PodListeners repeats the reason of the Listener that it waits for.
const (
	// ReasonReady means that the addresses are published and current.
	ReasonReady = "Ready"

	// ReasonClassNotFound means that the ListenerClass does not exist, or that none is named.
	ReasonClassNotFound = "ClassNotFound"
	// ReasonClassNotAllowed means that the class's allowedNamespaces do not select the Listener's namespace.
	ReasonClassNotAllowed = "ClassNotAllowed"
	// ReasonInvalidPorts means that there are no ports, or that they cannot be exposed as asked.
	ReasonInvalidPorts = "InvalidPorts"
	// ReasonInvalidTemplate means that a template of the class yields nothing valid for this Listener.
	ReasonInvalidTemplate = "InvalidTemplate"
	// ReasonInvalidOverrides means that an override does not parse, or sets what it may not.
	ReasonInvalidOverrides = "InvalidOverrides"
	// ReasonInvalidSourceRanges means that a source range does not parse, that the ranges admit none of the class's
	// clients, or that the way in cannot enforce them.
	ReasonInvalidSourceRanges = "InvalidSourceRanges"
	// ReasonInvalidAddress means that the only addresses on offer are neither host names nor usable IPs.
	ReasonInvalidAddress = "InvalidAddress"
	// ReasonSamePortUnavailable means that the pod cannot listen on the port that it would advertise.
	ReasonSamePortUnavailable = "SamePortUnavailable"
	// ReasonNameConflict means that an object which is not ours has a name that we need.
	ReasonNameConflict = "NameConflict"
	// ReasonNodePortUnavailable means that a fixed node port is taken, or that the range is used up.
	ReasonNodePortUnavailable = "NodePortUnavailable"
	// ReasonSharedPortUnavailable means that the range of a shared load balancer has no number left for a port, or
	// that the load balancer has no room for it.
	ReasonSharedPortUnavailable = "SharedPortUnavailable"
	// ReasonWriteRefused means that the API server refused an object that we need.
	ReasonWriteRefused = "WriteRefused"
	// ReasonAPINotInstalled means that the class needs Routes, the Gateway API or cert-manager, and the cluster lacks them.
	ReasonAPINotInstalled = "APINotInstalled"
	// ReasonRouteRejected means that a router or Gateway refused the route.
	ReasonRouteRejected = "RouteRejected"
	// ReasonGatewayNotFound means that the Gateway, or a fitting listener of it, does not exist.
	ReasonGatewayNotFound = "GatewayNotFound"
	// ReasonReleased means that the Listener has given up its Service, because of its class's releaseUnmountedAfter.
	ReasonReleased = "Released"

	// ReasonWaitingForService means that the Service is being deleted or brought up to date.
	ReasonWaitingForService = "WaitingForService"
	// ReasonWaitingForLoadBalancer means that the Service's load balancer has no address.
	ReasonWaitingForLoadBalancer = "WaitingForLoadBalancer"
	// ReasonWaitingForRoute means that no router or Gateway has answered for the route.
	ReasonWaitingForRoute = "WaitingForRoute"
	// ReasonWaitingForDNS means that the class has waitForDNS, and that a new host name does not resolve yet.
	ReasonWaitingForDNS = "WaitingForDNS"
	// ReasonWaitingForPods means that a NodePort or HostPort Listener serves no pod, so it has no node to name.
	ReasonWaitingForPods = "WaitingForPods"
)

// Reasons of a ListenerGroup's Ready condition. A PodListeners repeats the reason of a group that it reads. For trouble
// with its ConfigMap or lists, a group has the reason InvalidTemplate, NameConflict or WriteRefused.
const (
	// ReasonNoMatchingListeners means that the selector and the class match no Listener.
	ReasonNoMatchingListeners = "NoMatchingListeners"
	// ReasonWaitingForMembers means that fewer than minMembers Listeners have an address.
	ReasonWaitingForMembers = "WaitingForMembers"
	// ReasonMembersWaitForEachOther means that a pod waits for members which its StatefulSet starts only after that pod.
	ReasonMembersWaitForEachOther = "MembersWaitForEachOther"
	// ReasonTooManyMembers means that the list would be past its limit.
	ReasonTooManyMembers = "TooManyMembers"
	// ReasonNotShared means that the group to mirror does not exist, or is not shared with the mirror's namespace.
	ReasonNotShared = "NotShared"
	// ReasonInvalidGroup means that the selector does not parse, or that the group to mirror is a mirror itself.
	ReasonInvalidGroup = "InvalidGroup"
)

// Reasons of warnings, which stand in Events and in a Listener's status.warnings. They keep no pod from starting.
const (
	// ReasonFieldOverridden means that a webhook or another controller keeps changing a field that we set.
	// It is also the reason of the Ready condition, if that field is a Service's type or selector.
	ReasonFieldOverridden = "FieldOverridden"
	// ReasonEndpointConflict means that another Listener of the namespace publishes the same host, port and protocol.
	// It is also the reason of the Ready condition, if the endpoint is taken by another namespace or load balancer.
	ReasonEndpointConflict = "EndpointConflict"
	// ReasonSettingIgnored means that an option of a volume, or a field of a class or Listener, has no effect.
	ReasonSettingIgnored = "SettingIgnored"
	// ReasonListenerShared means that a pod has joined, by name, a Listener that was made for another pod's volume.
	ReasonListenerShared = "ListenerShared"
	// ReasonPodNotSelected means that a pod gets no traffic, because it lacks a label of extraPodSelectorLabels, or mounts
	// the claim of another pod of a StatefulSet.
	ReasonPodNotSelected = "PodNotSelected"
	// ReasonPortsLeftOut means that a volume does not expose some ports of its pod, because their containers do not mount it.
	ReasonPortsLeftOut = "PortsLeftOut"
	// ReasonPortMismatch means that a pod declares a port under another number than its Listener sends the traffic to.
	ReasonPortMismatch = "PortMismatch"
	// ReasonLauncherFailed means that the launcher could not start a container's server.
	ReasonLauncherFailed = "LauncherFailed"
	// ReasonNotInjected means that a pod asks for a listener volume by annotation, and has not got it.
	ReasonNotInjected = "NotInjected"
)

// Reasons that only a PodListeners, or an Event on a pod or claim, can have.
const (
	// ReasonInvalidVolume means that the claim or the volume's options cannot be served.
	ReasonInvalidVolume = "InvalidVolume"
	// ReasonListenerNotFound means that the Listener which the volume names does not exist.
	ReasonListenerNotFound = "ListenerNotFound"
	// ReasonGroupNotFound means that the ListenerGroup which the volume names does not exist.
	ReasonGroupNotFound = "GroupNotFound"
	// ReasonVolumesTooLarge means that the files and member lists of a pod's volumes are past the limit for one pod, or for
	// its namespace.
	ReasonVolumesTooLarge = "VolumesTooLarge"
	// ReasonPinnedNodeGone means that the volume is pinned to a Node which has been deleted.
	ReasonPinnedNodeGone = "PinnedNodeGone"
	// ReasonWaitingForCertificate means that the node plugin has yet to ask for a certificate, or the issuer to answer.
	ReasonWaitingForCertificate = "WaitingForCertificate"
	// ReasonCertificateNotIssued means that a request was refused or denied, has failed, or has had no answer for long.
	ReasonCertificateNotIssued = "CertificateNotIssued"
	// ReasonCertificatesDisabled means that the volume has the option tls, and the installation issues no certificates.
	ReasonCertificatesDisabled = "CertificatesDisabled"
	// ReasonCAUnavailable means that the namespace's CA is lost, damaged or expired.
	ReasonCAUnavailable = "CAUnavailable"
	// ReasonPodTerminating tells the node plugin to stop waiting for this pod's addresses.
	ReasonPodTerminating = "PodTerminating"
)

package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PodListeners holds the addresses of one pod, exactly as its listener volumes show them. The controller writes
// it, under the name pod-<pod UID>; the node plugin turns it into files, and other operators into certificates.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=podlisteners,singular=podlisteners,categories=listener-csi
// +kubebuilder:printcolumn:name=Pod,type=string,JSONPath=`.metadata.ownerReferences[0].name`
// +kubebuilder:printcolumn:name=Endpoints,type=string,JSONPath=`.status.endpointSummary`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.metadata.labels.listeners\.stackable\.tech/node`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type PodListeners struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The addresses that have been given to the pod.
	Spec PodListenersSpec `json:"spec"`

	// Whether they are complete and current.
	Status PodListenersStatus `json:"status,omitzero"` // No subresource: one write changes addresses and condition together.
}

// PodListenersSpec holds a pod's addresses.
type PodListenersSpec struct {
	// One entry for each listener volume that has an address, by the volume's name in the pod.
	Listeners map[string]PodListener `json:"listeners"`

	// What the volumes hold besides the pod's own addresses, by the volume's name in the pod. A volume that only reads a
	// ListenerGroup is here, and not in listeners.
	Extras map[string]VolumeExtras `json:"extras,omitempty"`

	// The certificates of the volumes that have the option tls, by the volume's name in the pod. An address appears in
	// listeners only once the certificate names it.
	Certificates map[string]VolumeCertificate `json:"certificates,omitempty"`
}

// VolumeExtras is what a listener volume holds besides the pod's own addresses. None of it belongs in a certificate.
type VolumeExtras struct {
	// The ID by which kubelet asks the node plugin for this volume.
	VolumeHandle string `json:"volumeHandle"`

	// The name of the ListenerGroup that the volume reads.
	GroupName string `json:"groupName,omitempty"`

	// The members of that group. Without a current list, those that still have their addresses stay.
	// +listType=atomic
	Members []GroupMember `json:"members,omitempty"`

	// The lists that the group has shaped from those members, by name.
	Lists map[string]ShapedList `json:"lists,omitempty"`

	// The roots of those members' certificates, as PEM.
	MemberRoots string `json:"memberRoots,omitempty"`

	// The text of each file.<name> option with its placeholders filled, by the file's name.
	Files map[string]string `json:"files,omitempty"`

	// Whether the volume has the program run.
	Launcher bool `json:"launcher,omitempty"`

	// The signal, such as SIGHUP, that the launcher sends the server after each change to the volume.
	Signal string `json:"signal,omitempty"`
}

// PodListener is the content of one listener volume.
type PodListener struct {
	// Node if the addresses are those of the pod's node (NodePort and HostPort), and Cluster otherwise.
	Scope Scope `json:"scope"`

	// Where clients can reach the pod. The first is the default. If all addresses vanish, the last ones stay.
	// +nullable
	IngressAddresses []IngressAddress `json:"ingressAddresses,omitempty"`

	// The name of the Listener.
	ListenerName string `json:"listenerName,omitempty"`

	// The ID by which kubelet asks the node plugin for this volume.
	VolumeHandle string `json:"volumeHandle,omitempty"`

	// The port that the pod must listen on, by port name.
	BindPorts map[string]int32 `json:"bindPorts,omitempty"`

	// For scope Node, the boot ID of the Node status that the address was taken from.
	//
	// After a reboot, the node plugin tells by it whether the address dates from before.
	BootID string `json:"bootID,omitempty"`

	// The addresses that the pod started with. Set only while they differ from ingressAddresses.
	StartedWith []IngressAddress `json:"startedWith,omitempty"`

	// The addresses that were replaced before the pod's containers were known to run.
	//
	// They become startedWith if a container turns out to have started before changedAt.
	Superseded []IngressAddress `json:"superseded,omitempty"`

	// When ingressAddresses last changed. Set only with startedWith or superseded.
	ChangedAt *metav1.Time `json:"changedAt,omitempty"`
}

// Scope says how far an address reaches.
// +kubebuilder:validation:Enum=Node;Cluster
type Scope string

// The scopes.
const (
	ScopeNode    Scope = "Node"
	ScopeCluster Scope = "Cluster"
)

// PodListenersStatus says whether a pod's addresses are complete and current.
type PodListenersStatus struct {
	// The default address and ports of each volume on one line, for display.
	EndpointSummary string `json:"endpointSummary,omitempty"`

	// The most pressing problem of the pod's volumes. It is set while the Ready condition is false.
	Problem *VolumeProblem `json:"problem,omitempty"`

	// The Ready condition. It is false while a volume waits for an address or holds one that may be out of date.
	// Its reason is then that of the Listener or the ListenerGroup, or one of InvalidVolume, ListenerNotFound,
	// GroupNotFound, VolumesTooLarge, PinnedNodeGone, WaitingForCertificate, CertificateNotIssued, CertificatesDisabled,
	// CAUnavailable, APINotInstalled and PodTerminating.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PodListenersList is a list of PodListeners.
// +kubebuilder:object:root=true
type PodListenersList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodListeners `json:"items"`
}

package v1alpha1

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// These names are those of Stackable's listener-operator. Manifests, stored objects and other operators use them, so
// they can never change.
const (
	GroupName        = "listeners.stackable.tech"
	DriverName       = GroupName
	StorageClassName = GroupName

	// OptionListenerClass asks for a Listener of the volume's own, of this class.
	OptionListenerClass = GroupName + "/listener-class"
	// OptionListenerName joins the pod to an existing Listener of its namespace. The name may hold {ordinal}.
	OptionListenerName = GroupName + "/listener-name"

	// LabelListenerNamespace and LabelListenerName tie a PersistentVolume to its Listener.
	LabelListenerNamespace = GroupName + "/listener-namespace"
	LabelListenerName      = GroupName + "/listener-name"

	// TopologyKey is the Node label that a pinned PersistentVolume selects. Its value is LabelValue(node name).
	TopologyKey = GroupName + "/hostname"

	// MountLabelPrefix starts the pod label that a Listener's Service selects. It says "listener", not "listeners".
	MountLabelPrefix = "listener.stackable.tech/mnt."

	// ManagedBy is the value of app.kubernetes.io/managed-by on a Listener's Service.
	ManagedBy = GroupName + "_listener"

	// ServiceFieldManager and VolumeFieldManager are Stackable's own, so that the fields which it applied are
	// ours after a takeover, and its own again on the way back.
	ServiceFieldManager = GroupName + "/" + ManagedBy
	VolumeFieldManager  = GroupName + "/volume"
)

// Names that listener-csi adds. An option is an annotation of a claim, or an attribute of an inline volume. The pod
// overrides it with the annotation <volume>.<option>.
const (
	// OptionPorts exposes only the named ports: "rpc, http".
	OptionPorts = GroupName + "/ports"
	// OptionNodePorts fixes node ports: "rpc=31000, data=31100+ordinal".
	OptionNodePorts = GroupName + "/node-ports"
	// OptionSamePort makes the pod listen on the port numbers that it advertises: "true".
	OptionSamePort = GroupName + "/same-port"
	// OptionSourceRanges admits only some of the clients that the class admits: "192.0.2.0/24, 198.51.100.7".
	OptionSourceRanges = GroupName + "/source-ranges"
	// OptionOnAddressChange is "Notify" or "Restart".
	OptionOnAddressChange = GroupName + "/on-address-change"
	// OptionListenerGroup adds the members of a ListenerGroup of the pod's namespace to the volume.
	OptionListenerGroup = GroupName + "/listener-group"
	// OptionFilePrefix starts an option that adds a file to the volume. The file's name follows it, and the value is the
	// file's text, with placeholders such as ${listener.address}.
	OptionFilePrefix = GroupName + "/file."
	// OptionLauncher adds the program "run" to the volume, for images that have no shell: "true".
	OptionLauncher = GroupName + "/launcher"
	// OptionTLS adds a key and a certificate for the volume's addresses: "true".
	OptionTLS = GroupName + "/tls"
	// OptionReload says how the server follows a change to the volume: "watch", or a signal such as "SIGHUP".
	OptionReload = GroupName + "/reload"

	// AnnotationInject on a new pod names a class, and has the chart's policy add an inline volume of that class.
	AnnotationInject = GroupName + "/inject"
	// AnnotationInjectContainers names the containers that mount that volume, in place of the first.
	AnnotationInjectContainers = GroupName + "/inject-containers"

	// LabelNode sends a PodListeners to the plugin of one node. Its value is LabelValue(node name).
	LabelNode = GroupName + "/node"

	// LabelSharedByClass is on the Service of a shared load balancer, and on its EndpointSlices. Its value is the
	// class's name, shortened if that does not fit into the name of a Service.
	LabelSharedByClass = GroupName + "/shared-by-class"

	// LabelDeclared is on a ListenerClass that the controller maintains for the Helm value listenerClasses. Its value
	// is the class's name, so that a copy under another name does not count.
	LabelDeclared = GroupName + "/declared"

	// LabelGroup is on the ConfigMap of a ListenerGroup. Its value is LabelValue(the group's name). The controller caches
	// only ConfigMaps with this label, so its other ones have it with an empty value.
	LabelGroup = GroupName + "/group"

	// AnnotationPod and AnnotationOrdinal give a Listener made for a volume its {pod} and {ordinal}.
	AnnotationPod     = GroupName + "/pod"
	AnnotationOrdinal = GroupName + "/ordinal"
	// AnnotationMadeFor ties a Listener made for a volume to the pod or claim that it lives as long as.
	// Its value is "<name of the Listener>/<UID of that pod or claim>", so it says nothing of a renamed copy.
	AnnotationMadeFor = GroupName + "/made-for"
	// AnnotationAppliedHash is a digest of what the controller last applied to an object.
	AnnotationAppliedHash = GroupName + "/applied-hash"
	// AnnotationProblem is on the Events in which the controller reports a problem. Its value is a Problem, as JSON.
	AnnotationProblem = GroupName + "/problem"
	// AnnotationSharedPorts repeats on a Listener the numbers that it has on a shared load balancer, because a backup
	// does not keep the status: "http=20000,rpc=20001".
	AnnotationSharedPorts = GroupName + "/shared-ports"
	// AnnotationNodeGoneSince records on a pinned PersistentVolume when its Node was first missed.
	AnnotationNodeGoneSince = GroupName + "/node-gone-since"
	// AnnotationLastUsed is on a class that has left the Helm value listenerClasses while volumes named it. It is "now" as
	// long as they do, and then the time at which the last one was missed.
	AnnotationLastUsed = GroupName + "/last-used"
	// AnnotationPin is on a pinned PersistentVolume. It is "ForPodOption" if a pod's annotation chose the class that has
	// pinned it, and "Releasing" once the volume is being replaced because its pod has left such a class.
	AnnotationPin = GroupName + "/pin"
)

// MountLabel returns the key of the pod label that selects the pods of a Listener.
// Its value is LabelValue(Listener name).
func MountLabel(listener types.UID) string {
	return MountLabelPrefix + strings.ReplaceAll(string(listener), "-", "")
}

// PodListenersName returns the name of a pod's PodListeners.
func PodListenersName(pod types.UID) string {
	return "pod-" + string(pod)
}

// ServiceName returns the name of a Listener's Service and routes: its own, if a Service can have that name.
func ServiceName(listener string) string {
	return shorten(listener, validation.IsDNS1035Label)
}

// LabelValue returns name if it is a valid label value, and a stable stand-in otherwise.
func LabelValue(name string) string {
	return shorten(name, validation.IsValidLabelValue)
}

// HostLabel returns name if it is valid as one label of a host name, and a stable stand-in otherwise.
func HostLabel(name string) string {
	return shorten(name, validation.IsDNS1123Label)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// shorten turns an invalid name into a DNS-1035 label, which every caller accepts.
// Stored objects carry its results, so they must never change.
func shorten(name string, faults func(string) []string) string {
	if len(faults(name)) == 0 {
		return name
	}
	stem := notInLabel.ReplaceAllString(strings.ToLower(name), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "l-" + strings.TrimLeft(stem, "-")
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(stem[:min(len(stem), 50)], "-"), digest[:6])
}

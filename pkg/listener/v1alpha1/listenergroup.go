package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationGroupKeys is on the ConfigMap of a ListenerGroup, and names the keys that the group has written, joined by
// commas. Beside it, AnnotationMadeFor holds "<namespace>/<name>" of the ConfigMap itself, so it says nothing of a copy.
const AnnotationGroupKeys = GroupName + "/group-keys"

// ListenerGroup lists the endpoints of a set of Listeners, which are its members. The servers of a cluster and their
// clients read that list from a listener volume with the option listener-group, or from a ConfigMap.
//
// A group either selects Listeners of its own namespace, or mirrors a group of another namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=listener-csi
// +kubebuilder:printcolumn:name=Members,type=integer,JSONPath=`.status.memberCount`
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=`.spec.minMembers`
// +kubebuilder:printcolumn:name=ConfigMap,type=string,JSONPath=`.spec.configMap.name`
// +kubebuilder:printcolumn:name=From,type=string,JSONPath=`.spec.from.namespace`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=`.spec.className`,priority=1
// +kubebuilder:printcolumn:name=Shared With,type=string,JSONPath=`.spec.shareWith`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type ListenerGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which Listeners are members, and where their list is published.
	Spec ListenerGroupSpec `json:"spec"`

	// The members, or why there are none.
	Status ListenerGroupStatus `json:"status,omitzero"`
}

// ListenerGroupSpec says which Listeners are members, and where their list is published.
// +kubebuilder:validation:XValidation:rule="has(self.selector) != has(self.from)",message="set either selector, to list Listeners of this namespace, or from, to mirror a group of another namespace"
// +kubebuilder:validation:XValidation:rule="!has(self.from) || !(has(self.className) || has(self.minMembers) || has(self.shareWith))",message="a mirror takes its members from the group that it mirrors; set className, minMembers and shareWith there"
type ListenerGroupSpec struct {
	// Selects Listeners of this namespace by their labels. A volume's own Listener has the labels of its claim, or those
	// of its pod if the volume is inline. An empty selector selects all.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// If set, only Listeners of this ListenerClass are members.
	//
	// Use it if a pod has an internal and an external Listener, because both have the same labels.
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// Nothing is published until this many members have an address. The default is 1.
	//
	// If there are fewer later, those that remain stay listed. A new member then waits up to 30 seconds for the missing
	// ones, so that pods which are replaced together start with each other's new addresses. Once none remains, the group
	// waits for this many again.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=200
	MinMembers *int32 `json:"minMembers,omitempty"`

	// The namespaces that may mirror this group.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=253
	ShareWith []string `json:"shareWith,omitempty"`

	// Makes this group a mirror of another, which must have this namespace in its shareWith.
	From *GroupReference `json:"from,omitempty"`

	// Lists in a shape of your own, by name. Each gives ${listener.list.<name>} and LISTENER_LIST_<NAME>. A mirror also has
	// those of its source, unless it has its own of that name.
	//
	// Once filled, they may have 64 KiB in all. A node plugin of an earlier release writes a list only into users' files, so
	// finish an upgrade before you use one.
	// +kubebuilder:validation:MaxProperties=16
	Lists map[string]ListTemplate `json:"lists,omitempty"`

	// A ConfigMap of this namespace to write the list into. It gets the key LISTENER_ENDPOINTS_<NAME> for each port,
	// LISTENER_LIST_<NAME> for each of lists, and ca.crt if the members have certificates.
	//
	// It exists only while there is a list, unless somebody else has added keys. Those stay, so a pod then waits for the
	// list only if it names its key with configMapKeyRef.
	ConfigMap *GroupConfigMap `json:"configMap,omitempty"`
}

// ListTemplate says how to write a group's members as one text.
type ListTemplate struct {
	// The text for each member. It may use ${member.name}, ${member.pod}, ${member.ordinal}, ${member.address},
	// ${member.port.<name>} and ${member.endpoint.<name>}, and $${ for a literal ${.
	//
	// Every member must have all that it uses. The name is that of the member's Listener. The pod and the ordinal come from
	// that Listener's annotations listeners.stackable.tech/pod and /ordinal, which a volume's own Listener is given.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Item string `json:"item"`

	// The text between two members, which may be empty. The default is a comma.
	// +kubebuilder:validation:MaxLength=100
	Separator *string `json:"separator,omitempty"`
}

// GroupReference names a ListenerGroup.
type GroupReference struct {
	// The group's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`

	// The group's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// GroupConfigMap describes the ConfigMap of a group. It gets the key LISTENER_ENDPOINTS_<NAME> for each port, whose value
// is the members' host:port, joined by commas.
type GroupConfigMap struct {
	// The ConfigMap's name. The controller never changes a ConfigMap or a key that somebody else has made.
	//
	// If you change the name, the old ConfigMap is deleted.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Further keys. In their values, ${listener.endpoints.<name>} and ${listener.list.<name>} are filled.
	//
	// Once filled, they may have 256 KiB in all.
	// +kubebuilder:validation:MaxProperties=100
	Data map[string]string `json:"data,omitempty"`
}

// ListenerGroupStatus holds the published list of a group's members.
type ListenerGroupStatus struct {
	// The members in order of name, with db-2 before db-10.
	// +listType=atomic
	Members []GroupMember `json:"members,omitempty"`

	// The shaped lists, by name.
	Lists map[string]PublishedList `json:"lists,omitempty"`

	// The roots of the members' certificates, as PEM. It is empty if no member has the option tls.
	Roots string `json:"roots,omitempty"`

	// The length of members, for display.
	// +optional
	MemberCount int32 `json:"memberCount"`

	// Why the group is not ready. It is set while the Ready condition is false.
	Problem *Problem `json:"problem,omitempty"`

	// The Ready condition. It is true if the list is current and has been written to the ConfigMap. Otherwise its message
	// names the cause and the fix, and its reason is one of NoMatchingListeners, WaitingForMembers,
	// MembersWaitForEachOther, TooManyMembers, NotShared, InvalidGroup, InvalidTemplate, NameConflict and WriteRefused.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GroupMember is one Listener of a group, with its default address.
type GroupMember struct {
	// The name of the Listener.
	Name string `json:"name"`

	// The UID of the Listener. It is set only in a group's status.
	UID types.UID `json:"uid,omitempty"`

	IngressAddress `json:",inline"`
}

// ShapedList is a ListTemplate that has been filled.
type ShapedList struct {
	// The text for each member, by the member's name. The list has them in the order of the members.
	Items map[string]string `json:"items,omitempty"`

	// The text between two members.
	Separator string `json:"separator,omitempty"`
}

// PublishedList is a shaped list in a group's status.
type PublishedList struct {
	ShapedList `json:",inline"`

	// The last template that could be filled for all members. Without one, nobody gets the list.
	Item string `json:"item,omitempty"`

	// Why the list is not as the spec asks. It then has the members that fit its last template.
	Problem *Problem `json:"problem,omitempty"`
}

// ListenerGroupList is a list of ListenerGroups.
// +kubebuilder:object:root=true
type ListenerGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ListenerGroup `json:"items"`
}

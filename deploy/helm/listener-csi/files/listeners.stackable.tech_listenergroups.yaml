---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: listenergroups.listeners.stackable.tech
spec:
  group: listeners.stackable.tech
  names:
    categories:
    - listener-csi
    kind: ListenerGroup
    listKind: ListenerGroupList
    plural: listenergroups
    singular: listenergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.memberCount
      name: Members
      type: integer
    - jsonPath: .spec.minMembers
      name: Min
      type: integer
    - jsonPath: .spec.configMap.name
      name: ConfigMap
      type: string
    - jsonPath: .spec.from.namespace
      name: From
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.className
      name: Class
      priority: 1
      type: string
    - jsonPath: .spec.shareWith
      name: Shared With
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ListenerGroup lists the endpoints of a set of Listeners, which are its members. The servers of a cluster and their
          clients read that list from a listener volume with the option listener-group, or from a ConfigMap.

          A group either selects Listeners of its own namespace, or mirrors a group of another namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Which Listeners are members, and where their list is published.
            properties:
              className:
                description: |-
                  If set, only Listeners of this ListenerClass are members.

                  Use it if a pod has an internal and an external Listener, because both have the same labels.
                maxLength: 253
                type: string
              configMap:
                description: |-
                  A ConfigMap of this namespace to write the list into. It gets the key LISTENER_ENDPOINTS_<NAME> for each port,
                  LISTENER_LIST_<NAME> for each of lists, and ca.crt if the members have certificates.

                  It exists only while there is a list, unless somebody else has added keys. Those stay, so a pod then waits for the
                  list only if it names its key with configMapKeyRef.
                properties:
                  data:
                    additionalProperties:
                      type: string
                    description: |-
                      Further keys. In their values, ${listener.endpoints.<name>} and ${listener.list.<name>} are filled.

                      Once filled, they may have 256 KiB in all.
                    maxProperties: 100
                    type: object
                  name:
                    description: |-
                      The ConfigMap's name. The controller never changes a ConfigMap or a key that somebody else has made.

                      If you change the name, the old ConfigMap is deleted.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              from:
                description: Makes this group a mirror of another, which must have
                  this namespace in its shareWith.
                properties:
                  name:
                    description: The group's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: The group's namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                - namespace
                type: object
              lists:
                additionalProperties:
                  description: ListTemplate says how to write a group's members as
                    one text.
                  properties:
                    item:
                      description: |-
                        The text for each member. It may use ${member.name}, ${member.pod}, ${member.ordinal}, ${member.address},
                        ${member.port.<name>} and ${member.endpoint.<name>}, and $${ for a literal ${.

                        Every member must have all that it uses. The name is that of the member's Listener. The pod and the ordinal come from
                        that Listener's annotations listeners.stackable.tech/pod and /ordinal, which a volume's own Listener is given.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    separator:
                      description: The text between two members, which may be empty.
                        The default is a comma.
                      maxLength: 100
                      type: string
                  required:
                  - item
                  type: object
                description: |-
                  Lists in a shape of your own, by name. Each gives ${listener.list.<name>} and LISTENER_LIST_<NAME>. A mirror also has
                  those of its source, unless it has its own of that name.

                  Once filled, they may have 64 KiB in all. A node plugin of an earlier release writes a list only into users' files, so
                  finish an upgrade before you use one.
                maxProperties: 16
                type: object
              minMembers:
                description: |-
                  Nothing is published until this many members have an address. The default is 1.

                  If there are fewer later, those that remain stay listed. A new member then waits up to 30 seconds for the missing
                  ones, so that pods which are replaced together start with each other's new addresses. Once none remains, the group
                  waits for this many again.
                format: int32
                maximum: 200
                minimum: 1
                type: integer
              selector:
                description: |-
                  Selects Listeners of this namespace by their labels. A volume's own Listener has the labels of its claim, or those
                  of its pod if the volume is inline. An empty selector selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              shareWith:
                description: The namespaces that may mirror this group.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1000
                type: array
            type: object
            x-kubernetes-validations:
            - message: set either selector, to list Listeners of this namespace, or
                from, to mirror a group of another namespace
              rule: has(self.selector) != has(self.from)
            - message: a mirror takes its members from the group that it mirrors;
                set className, minMembers and shareWith there
              rule: '!has(self.from) || !(has(self.className) || has(self.minMembers)
                || has(self.shareWith))'
          status:
            description: The members, or why there are none.
            properties:
              conditions:
                description: |-
                  The Ready condition. It is true if the list is current and has been written to the ConfigMap. Otherwise its message
                  names the cause and the fix, and its reason is one of NoMatchingListeners, WaitingForMembers,
                  MembersWaitForEachOther, TooManyMembers, NotShared, InvalidGroup, InvalidTemplate, NameConflict and WriteRefused.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lists:
                additionalProperties:
                  description: PublishedList is a shaped list in a group's status.
                  properties:
                    item:
                      description: The last template that could be filled for all
                        members. Without one, nobody gets the list.
                      type: string
                    items:
                      additionalProperties:
                        type: string
                      description: The text for each member, by the member's name.
                        The list has them in the order of the members.
                      type: object
                    problem:
                      description: Why the list is not as the spec asks. It then has
                        the members that fit its last template.
                      properties:
                        cause:
                          description: What is wrong, in words for a person.
                          type: string
                        fix:
                          description: What would mend it.
                          type: string
                        needsPerson:
                          description: True if a person must act. Otherwise the controller
                            waits for something that usually comes by itself.
                          type: boolean
                        object:
                          description: The object at fault.
                          properties:
                            kind:
                              description: The object's kind, or Volume for an inline
                                volume of the pod.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        reason:
                          description: The reason of the Ready condition.
                          type: string
                      required:
                      - cause
                      - reason
                      type: object
                    separator:
                      description: The text between two members.
                      type: string
                  type: object
                description: The shaped lists, by name.
                type: object
              memberCount:
                description: The length of members, for display.
                format: int32
                type: integer
              members:
                description: The members in order of name, with db-2 before db-10.
                items:
                  description: GroupMember is one Listener of a group, with its default
                    address.
                  properties:
                    address:
                      description: An IP or a host name.
                      type: string
                    addressType:
                      description: Whether address is an IP or a Hostname.
                      enum:
                      - IP
                      - Hostname
                      type: string
                    name:
                      description: The name of the Listener.
                      type: string
                    ports:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: The port that clients connect to at this address,
                        by port name.
                      type: object
                    uid:
                      description: The UID of the Listener. It is set only in a group's
                        status.
                      type: string
                  required:
                  - address
                  - addressType
                  - name
                  - ports
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              problem:
                description: Why the group is not ready. It is set while the Ready
                  condition is false.
                properties:
                  cause:
                    description: What is wrong, in words for a person.
                    type: string
                  fix:
                    description: What would mend it.
                    type: string
                  needsPerson:
                    description: True if a person must act. Otherwise the controller
                      waits for something that usually comes by itself.
                    type: boolean
                  object:
                    description: The object at fault.
                    properties:
                      kind:
                        description: The object's kind, or Volume for an inline volume
                          of the pod.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  reason:
                    description: The reason of the Ready condition.
                    type: string
                required:
                - cause
                - reason
                type: object
              roots:
                description: The roots of the members' certificates, as PEM. It is
                  empty if no member has the option tls.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

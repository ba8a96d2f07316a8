---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: podlisteners.listeners.stackable.tech
spec:
  group: listeners.stackable.tech
  names:
    categories:
    - listener-csi
    kind: PodListeners
    listKind: PodListenersList
    plural: podlisteners
    singular: podlisteners
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: Pod
      type: string
    - jsonPath: .status.endpointSummary
      name: Endpoints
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
    - jsonPath: .metadata.labels.listeners\.stackable\.tech/node
      name: Node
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
          PodListeners holds the addresses of one pod, exactly as its listener volumes show them. The controller writes
          it, under the name pod-<pod UID>; the node plugin turns it into files, and other operators into certificates.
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
            description: The addresses that have been given to the pod.
            properties:
              certificates:
                additionalProperties:
                  description: VolumeCertificate is the certificate of a listener
                    volume with the option tls. Its key never leaves the pod's node.
                  properties:
                    fsGroup:
                      description: The pod's fsGroup. If it has one, only that group
                        can read the key.
                      format: int64
                      type: integer
                    issued:
                      description: The current certificate. It is absent until the
                        first one is issued.
                      properties:
                        chain:
                          description: The certificate and its intermediates, as PEM.
                          type: string
                        expiresAt:
                          description: When it ends.
                          format: date-time
                          type: string
                        issuedAt:
                          description: When it was issued.
                          format: date-time
                          type: string
                        issuer:
                          description: 'Who has signed it: the namespace''s CA, or
                            the kind and name of an issuer.'
                          type: string
                        order:
                          description: A digest of the names, the issuer and the duration
                            that were asked for. If that changes, another certificate
                            is issued.
                          type: string
                        renewAt:
                          description: When it is due for renewal.
                          format: date-time
                          type: string
                        roots:
                          description: The roots to trust, as PEM. An ACME issuer
                            gives none.
                          type: string
                      required:
                      - chain
                      - expiresAt
                      - issuedAt
                      - issuer
                      - order
                      - renewAt
                      type: object
                    listenerName:
                      description: The name of the volume's Listener.
                      type: string
                    names:
                      description: The names that the node plugin may ask for, such
                        as DNS:db.example.com and IP:192.0.2.4.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    startedWith:
                      description: |-
                        The times of the certificate that the pod's containers started with. It is set only if that is not the current one,
                        and the volume does not have the option reload.
                      properties:
                        expiresAt:
                          description: When it ends.
                          format: date-time
                          type: string
                        issuedAt:
                          description: When it was issued.
                          format: date-time
                          type: string
                        renewAt:
                          description: When it is due for renewal.
                          format: date-time
                          type: string
                      required:
                      - expiresAt
                      - issuedAt
                      - renewAt
                      type: object
                    volumeHandle:
                      description: The ID by which kubelet asks the node plugin for
                        this volume.
                      type: string
                    wanted:
                      description: True while the controller waits to issue a certificate
                        with those names.
                      type: boolean
                  required:
                  - volumeHandle
                  type: object
                description: |-
                  The certificates of the volumes that have the option tls, by the volume's name in the pod. An address appears in
                  listeners only once the certificate names it.
                type: object
              extras:
                additionalProperties:
                  description: VolumeExtras is what a listener volume holds besides
                    the pod's own addresses. None of it belongs in a certificate.
                  properties:
                    files:
                      additionalProperties:
                        type: string
                      description: The text of each file.<name> option with its placeholders
                        filled, by the file's name.
                      type: object
                    groupName:
                      description: The name of the ListenerGroup that the volume reads.
                      type: string
                    launcher:
                      description: Whether the volume has the program run.
                      type: boolean
                    lists:
                      additionalProperties:
                        description: ShapedList is a ListTemplate that has been filled.
                        properties:
                          items:
                            additionalProperties:
                              type: string
                            description: The text for each member, by the member's
                              name. The list has them in the order of the members.
                            type: object
                          separator:
                            description: The text between two members.
                            type: string
                        type: object
                      description: The lists that the group has shaped from those
                        members, by name.
                      type: object
                    memberRoots:
                      description: The roots of those members' certificates, as PEM.
                      type: string
                    members:
                      description: The members of that group. Without a current list,
                        those that still have their addresses stay.
                      items:
                        description: GroupMember is one Listener of a group, with
                          its default address.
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
                            description: The port that clients connect to at this
                              address, by port name.
                            type: object
                          uid:
                            description: The UID of the Listener. It is set only in
                              a group's status.
                            type: string
                        required:
                        - address
                        - addressType
                        - name
                        - ports
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    signal:
                      description: The signal, such as SIGHUP, that the launcher sends
                        the server after each change to the volume.
                      type: string
                    volumeHandle:
                      description: The ID by which kubelet asks the node plugin for
                        this volume.
                      type: string
                  required:
                  - volumeHandle
                  type: object
                description: |-
                  What the volumes hold besides the pod's own addresses, by the volume's name in the pod. A volume that only reads a
                  ListenerGroup is here, and not in listeners.
                type: object
              listeners:
                additionalProperties:
                  description: PodListener is the content of one listener volume.
                  properties:
                    bindPorts:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: The port that the pod must listen on, by port name.
                      type: object
                    bootID:
                      description: |-
                        For scope Node, the boot ID of the Node status that the address was taken from.

                        After a reboot, the node plugin tells by it whether the address dates from before.
                      type: string
                    changedAt:
                      description: When ingressAddresses last changed. Set only with
                        startedWith or superseded.
                      format: date-time
                      type: string
                    ingressAddresses:
                      description: Where clients can reach the pod. The first is the
                        default. If all addresses vanish, the last ones stay.
                      items:
                        description: IngressAddress is one address at which clients
                          can connect.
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
                          ports:
                            additionalProperties:
                              format: int32
                              type: integer
                            description: The port that clients connect to at this
                              address, by port name.
                            type: object
                        required:
                        - address
                        - addressType
                        - ports
                        type: object
                      nullable: true
                      type: array
                    listenerName:
                      description: The name of the Listener.
                      type: string
                    scope:
                      description: Node if the addresses are those of the pod's node
                        (NodePort and HostPort), and Cluster otherwise.
                      enum:
                      - Node
                      - Cluster
                      type: string
                    startedWith:
                      description: The addresses that the pod started with. Set only
                        while they differ from ingressAddresses.
                      items:
                        description: IngressAddress is one address at which clients
                          can connect.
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
                          ports:
                            additionalProperties:
                              format: int32
                              type: integer
                            description: The port that clients connect to at this
                              address, by port name.
                            type: object
                        required:
                        - address
                        - addressType
                        - ports
                        type: object
                      type: array
                    superseded:
                      description: |-
                        The addresses that were replaced before the pod's containers were known to run.

                        They become startedWith if a container turns out to have started before changedAt.
                      items:
                        description: IngressAddress is one address at which clients
                          can connect.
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
                          ports:
                            additionalProperties:
                              format: int32
                              type: integer
                            description: The port that clients connect to at this
                              address, by port name.
                            type: object
                        required:
                        - address
                        - addressType
                        - ports
                        type: object
                      type: array
                    volumeHandle:
                      description: The ID by which kubelet asks the node plugin for
                        this volume.
                      type: string
                  required:
                  - scope
                  type: object
                description: One entry for each listener volume that has an address,
                  by the volume's name in the pod.
                type: object
            required:
            - listeners
            type: object
          status:
            description: Whether they are complete and current.
            properties:
              conditions:
                description: |-
                  The Ready condition. It is false while a volume waits for an address or holds one that may be out of date.
                  Its reason is then that of the Listener or the ListenerGroup, or one of InvalidVolume, ListenerNotFound,
                  GroupNotFound, VolumesTooLarge, PinnedNodeGone, WaitingForCertificate, CertificateNotIssued, CertificatesDisabled,
                  CAUnavailable, APINotInstalled and PodTerminating.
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
              endpointSummary:
                description: The default address and ports of each volume on one line,
                  for display.
                type: string
              problem:
                description: The most pressing problem of the pod's volumes. It is
                  set while the Ready condition is false.
                properties:
                  cause:
                    description: What is wrong, in words for a person.
                    type: string
                  fix:
                    description: What would mend it.
                    type: string
                  listener:
                    description: Set if the problem is that of the volume's Listener,
                      to the name of that Listener.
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
                  volume:
                    description: The name of the volume in the pod. It is absent if
                      the problem is with the whole pod.
                    type: string
                required:
                - cause
                - reason
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}

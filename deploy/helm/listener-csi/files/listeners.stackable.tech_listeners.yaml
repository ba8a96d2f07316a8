---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: listeners.listeners.stackable.tech
spec:
  group: listeners.stackable.tech
  names:
    categories:
    - listener-csi
    kind: Listener
    listKind: ListenerList
    plural: listeners
    singular: listener
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.className
      name: Class
      type: string
    - jsonPath: .status.type
      name: Type
      type: string
    - jsonPath: .status.ingressAddresses[0].address
      name: Address
      type: string
    - jsonPath: .status.portSummary
      name: Ports
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Mounted")].status
      name: Mounted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.serviceName
      name: Service
      priority: 1
      type: string
    - jsonPath: .status.sharedLoadBalancer.serviceName
      name: Shared Balancer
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
          Listener exposes the pods that mount it, in the way that its class prescribes, and reports where clients can
          reach them. A volume that names a class gets one by itself; write one to share an address among pods.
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
            description: |-
              What to expose, and by which class.

              samePort, sourceRanges, and nodePort and targetPortName in a port, are additions of listener-csi, which Stackable's
              listener-operator lacks.
            properties:
              className:
                description: The name of the ListenerClass that decides how the pods
                  are exposed.
                nullable: true
                type: string
              extraPodSelectorLabels:
                additionalProperties:
                  type: string
                description: Labels that a pod must have, beyond mounting this Listener,
                  to receive its traffic.
                type: object
              objectOverrides:
                description: |-
                  Partial objects, of at most 64 KiB in all, each merged over the Service or route with the same apiVersion, kind and
                  name. They win over the class, as far as its allowOverrides lets them.

                  Without a name or a namespace, an entry means the Listener's. It cannot set owners, the label by which the Service
                  selects its pods, the host or backend of a Route, or anything in the spec of a TLSRoute or HTTPRoute.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              ports:
                description: The ports to expose, at most 100.
                items:
                  description: ListenerPort is one port of the pods.
                  properties:
                    name:
                      description: 'The port''s name in the status and in the volume''s
                        files: lower-case letters, digits and dashes.'
                      type: string
                    nodePort:
                      description: A fixed node port, where the class allocates node
                        ports. One that is taken is an error.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    port:
                      description: The port number that the pods listen on.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    protocol:
                      description: TCP (the default), UDP or SCTP. All protocols of
                        one port number get the same node port.
                      nullable: true
                      type: string
                    targetPortName:
                      description: |-
                        Sends the traffic to each pod's container port of this name, whatever its number there. It has no effect with
                        samePort.

                        The controller sets it while the pods of a shared claim disagree on a port's number.
                      maxLength: 15
                      type: string
                  required:
                  - name
                  - port
                  type: object
                nullable: true
                type: array
              publishNotReadyAddresses:
                default: true
                description: Whether pods that are not ready receive traffic too.
                  Left out, it is true; an explicit null is false.
                nullable: true
                type: boolean
              samePort:
                description: |-
                  Sends traffic to the port number that is advertised, for servers that can only advertise the port that they
                  listen on. The pod finds the number in its volume, as listener.bind-port.<name>.
                type: boolean
              sourceRanges:
                description: |-
                  Of the clients that the class admits, admits only those in these networks. It needs a load balancer of the Listener's own.

                  The Service then has no node ports, which would go around the ranges, unless the class's serviceOverrides set
                  allocateLoadBalancerNodePorts to true. If a range does not parse, or the way in cannot enforce ranges, the Listener
                  exposes nothing.
                items:
                  type: string
                maxItems: 1000
                type: array
            type: object
          status:
            description: Where clients can reach the pods, or why they cannot.
            nullable: true
            properties:
              className:
                description: |-
                  The class whose restrictions hold. While spec.className names none that the namespace can use, it is the last one
                  that it could.
                type: string
              conditions:
                description: |-
                  The conditions Ready and Mounted. If Ready is false, its message names the cause and the fix. The reasons
                  WaitingForService, WaitingForLoadBalancer, WaitingForRoute, WaitingForDNS and WaitingForPods usually pass by
                  themselves. The others are ClassNotFound, ClassNotAllowed, InvalidPorts, InvalidTemplate, InvalidOverrides,
                  InvalidSourceRanges, InvalidAddress, SamePortUnavailable, NameConflict, NodePortUnavailable, SharedPortUnavailable,
                  WriteRefused, APINotInstalled, RouteRejected, GatewayNotFound, FieldOverridden, EndpointConflict and Released. Mounted
                  is false, with the reason NoPod, once no pod has mounted the Listener for five seconds.

                  Ready's message also says if the Listener is closed: it then keeps its address, and leads to no pod. A Listener that
                  is not mounted keeps its Service, and a load balancer goes on being billed, until its class's releaseUnmountedAfter.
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
              formerClassName:
                description: The class that the Service was last written for, while
                  a change to another class is stuck.
                type: string
              formerNodePorts:
                additionalProperties:
                  format: int32
                  type: integer
                description: The node ports from when the class was last a NodePort
                  one. They are asked for again if it becomes one again.
                type: object
              ingressAddresses:
                description: |-
                  Every address at which clients can reach the pods. The first is the default.

                  A ClusterIP Listener has its Service's DNS name, or its cluster IPs. A load balancer has one address for each
                  ingress entry, and a route one for each admitted host. NodePort has one for each node that runs one of the pods or
                  has a claim pinned to it, and HostPort one for each pod. The NodePort Listener of an inline volume has its address as
                  soon as its pod has a node.

                  There are at most 1,000, and at most 20,000 when multiplied by the number of ports. Beyond that, the first ones are
                  published, and the reason is InvalidAddress.
                items:
                  description: IngressAddress is one address at which clients can
                    connect.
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
                      description: The port that clients connect to at this address,
                        by port name.
                      type: object
                  required:
                  - address
                  - addressType
                  - ports
                  type: object
                nullable: true
                type: array
              nodePorts:
                additionalProperties:
                  format: int32
                  type: integer
                description: 'NodePort only: the node port of each port, by name.'
                nullable: true
                type: object
              portSummary:
                description: The advertised ports on one line, for display.
                type: string
              problem:
                description: |-
                  Why the Listener is not ready. It is set while the Ready condition is false.

                  An Event that reports a problem has the same data as JSON, in its annotation listeners.stackable.tech/problem.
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
              serviceName:
                description: The name of the Service, and of the route if there is
                  one.
                nullable: true
                type: string
              sharedLoadBalancer:
                description: 'SharedLoadBalancer only: the load balancer that carries
                  the Listener, and its ports there.'
                properties:
                  ports:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: The number of each port there, by name.
                    type: object
                  serviceName:
                    description: The name of the load balancer's Service.
                    type: string
                required:
                - ports
                - serviceName
                type: object
              type:
                description: |-
                  The way in: ClusterIP, NodePort, HostPort, LoadBalancer, SharedLoadBalancer, Route, TLSRoute or HTTPRoute.

                  If the Service has another type than that way gives it, as after an override, this is the Service's type.
                type: string
              warnings:
                description: What is amiss, though it keeps no address from being
                  published.
                items:
                  description: Warning is something about a Listener that a person
                    should look at.
                  properties:
                    cause:
                      description: What is amiss, in words for a person.
                      type: string
                    fix:
                      description: What would mend it.
                      type: string
                    message:
                      description: The cause, and then the fix.
                      type: string
                    reason:
                      description: One of FieldOverridden, EndpointConflict, SettingIgnored,
                        ListenerShared, NameConflict and WriteRefused.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

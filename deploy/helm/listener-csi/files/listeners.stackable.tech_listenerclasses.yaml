---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: listenerclasses.listeners.stackable.tech
spec:
  group: listeners.stackable.tech
  names:
    categories:
    - listener-csi
    kind: ListenerClass
    listKind: ListenerClassList
    plural: listenerclasses
    singular: listenerclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.serviceType
      name: Type
      type: string
    - jsonPath: .spec.preferredAddressType
      name: Prefers
      type: string
    - jsonPath: .spec.pinnedNodePorts
      name: Pinned
      type: boolean
    - jsonPath: .spec.advertisedHost
      name: Advertised Host
      type: string
    - jsonPath: .spec.gateway.parentRef.name
      name: Gateway
      priority: 1
      type: string
    - jsonPath: .spec.openshiftRoute.tls
      name: Route TLS
      priority: 1
      type: string
    - jsonPath: .spec.sharedLoadBalancer.firstPort
      name: Shared From
      priority: 1
      type: integer
    - jsonPath: .spec.sharedLoadBalancer.lastPort
      name: Shared To
      priority: 1
      type: integer
    - jsonPath: .spec.hostPorts
      name: Host Ports
      priority: 1
      type: boolean
    - jsonPath: .spec.waitForDNS
      name: Waits For DNS
      priority: 1
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ListenerClass is an administrator's policy for exposing pods: which kind of Service or route to make, and
          which address to tell clients. Workloads name a class, and so move between clusters unchanged.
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
            description: How the Listeners of this class are exposed. An edit takes
              effect on all of them.
            properties:
              advertisedHost:
                description: |-
                  The host name or IP to publish instead of the discovered address, without waiting for that address.
                  It may hold {listener}, {namespace}, {pod}, {ordinal} and, for NodePort and hostPorts, {node}. Keep {namespace}
                  as a whole label, so that no namespace can take the names of another. Making the name resolve is up to you.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: only {listener}, {namespace}, {pod}, {ordinal} and {node}
                    may stand in braces
                  rule: self.matches('(?i)^([^{}]|[{] *(listener|namespace|pod|ordinal|node)
                    *[}])*$')
              advertisedPorts:
                additionalProperties:
                  description: PortNumber is a TCP or UDP port.
                  format: int32
                  maximum: 65535
                  minimum: 1
                  type: integer
                description: Port numbers to publish instead of the real ones, by
                  port name, for clients behind a proxy or NAT.
                maxProperties: 100
                type: object
              allowOverrides:
                description: |-
                  What a Listener's objectOverrides may do. Narrowing, the default, allows all that lets nobody new in: they may not
                  change the Service's type, add externalIPs, widen the source ranges or turn node ports on, and on a load balancer they
                  may not change its class, or an annotation that this class sets. Any allows those too. None allows no overrides.
                enum:
                - Narrowing
                - Any
                - None
                type: string
              gateway:
                description: Exposes one TCP port of each Listener through a shared
                  Gateway, under a host name of its own.
                properties:
                  host:
                    description: |-
                      The route's host name, which may hold {listener}, {namespace}, {pod} and {ordinal}.
                      It should differ for each Listener, and resolve to the Gateway.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: only {listener}, {namespace}, {pod}, {ordinal} and
                        {node} may stand in braces
                      rule: self.matches('(?i)^([^{}]|[{] *(listener|namespace|pod|ordinal|node)
                        *[}])*$')
                  parentRef:
                    description: The Gateway that carries the traffic. It must allow
                      routes from the Listeners' namespaces.
                    properties:
                      name:
                        description: The Gateway's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: The Gateway's namespace. By default, that of
                          each Listener.
                        maxLength: 63
                        type: string
                      sectionName:
                        description: The name of the Gateway's listener. By default,
                          the first that fits the protocol and host, and admits the
                          route.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    type: object
                  port:
                    description: The name of the port to expose. It may be left out
                      where a Listener has one TCP port.
                    maxLength: 63
                    type: string
                  protocol:
                    default: TLS
                    description: TLS makes a TLSRoute, which passes TLS through by
                      SNI. HTTP makes an HTTPRoute.
                    enum:
                    - TLS
                    - HTTP
                    type: string
                required:
                - host
                - parentRef
                type: object
                x-kubernetes-validations:
                - message: 'host cannot hold {node}: a route does not belong to one
                    node'
                  rule: '!self.host.matches(''(?i)[{] *node *[}]'')'
              hostPorts:
                description: |-
                  ClusterIP only: publishes the address of each pod's node with the pod's hostPort, or with the port's own number
                  if the pod is on the host's network. A port that has neither is left out, and a pod without any such port does
                  not start.
                type: boolean
              loadBalancerAllocateNodePorts:
                default: true
                description: |-
                  LoadBalancer only: whether the Service also gets node ports, which its source ranges do not cover. Turning it off
                  closes those that exist.
                type: boolean
              loadBalancerClass:
                description: 'LoadBalancer only: the Service''s loadBalancerClass.
                  Kubernetes does not let it change on an existing Service.'
                nullable: true
                type: string
              nodeAddress:
                description: 'NodePort and hostPorts only: where to find a node''s
                  address. It takes the place of preferredAddressType.'
                properties:
                  annotation:
                    description: A Node annotation that holds an IP or host name.
                      It is tried before types.
                    maxLength: 317
                    type: string
                  types:
                    description: |-
                      The kinds of entry in the Node's status.addresses to try, in order. If there are none,
                      a Node without the annotation gets its address by preferredAddressType.
                    items:
                      enum:
                      - ExternalDNS
                      - ExternalIP
                      - Hostname
                      - InternalDNS
                      - InternalIP
                      type: string
                    maxItems: 5
                    type: array
                type: object
                x-kubernetes-validations:
                - message: set annotation, types or both
                  rule: has(self.annotation) || has(self.types)
              openshiftRoute:
                description: Exposes one TCP port of each Listener through an OpenShift
                  Route.
                properties:
                  host:
                    description: |-
                      The Route's host, which may hold {listener}, {namespace}, {pod} and {ordinal}.
                      By default, each router shard gives one in its own domain.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: only {listener}, {namespace}, {pod}, {ordinal} and
                        {node} may stand in braces
                      rule: self.matches('(?i)^([^{}]|[{] *(listener|namespace|pod|ordinal|node)
                        *[}])*$')
                  port:
                    description: The name of the port to expose. It may be left out
                      where a Listener has one TCP port.
                    maxLength: 63
                    type: string
                  tls:
                    default: Passthrough
                    description: Passthrough hands TLS on port 443 to the pod, and
                      needs clients that send SNI. None is plain HTTP on port 80.
                    enum:
                    - Passthrough
                    - None
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'host cannot hold {node}: a Route does not belong to one
                    node'
                  rule: '!has(self.host) || !self.host.matches(''(?i)[{] *node *[}]'')'
              pinnedNodePorts:
                default: false
                description: |-
                  NodePort and hostPorts only: ties a claim to the node where its pod first runs, so that the address
                  survives restarts. The pod cannot start while that node is away; see releasePinAfter.
                type: boolean
              preferredAddressType:
                default: HostnameConservative
                description: |-
                  Which kind of address to publish where both exist; a missing kind falls back to the other.
                  HostnameConservative means IP for NodePort and hostPorts, since node names seldom resolve outside, and Hostname
                  otherwise.
                enum:
                - IP
                - Hostname
                - HostnameConservative
                type: string
              releasePinAfter:
                description: |-
                  Frees a pinned claim once its Node object has been gone this long, for example "10m". The Listener and its
                  node ports stay, and the claim is pinned again where the pod lands. A NotReady node does not count.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('0s')
              serviceAnnotationTemplates:
                additionalProperties:
                  description: Template is text with variables in braces.
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: only {listener}, {namespace}, {pod}, {ordinal} and {node}
                      may stand in braces
                    rule: self.matches('(?i)^([^{}]|[{] *(listener|namespace|pod|ordinal|node)
                      *[}])*$')
                description: |-
                  Annotations for each Service, whose values may hold {listener}, {namespace}, {pod} and {ordinal}.
                  They win over serviceAnnotations.
                maxProperties: 32
                type: object
              serviceAnnotations:
                additionalProperties:
                  type: string
                description: Annotations for each Service, copied as they are.
                type: object
              serviceExternalTrafficPolicy:
                description: 'The Service''s externalTrafficPolicy: Cluster or Local.
                  Ignored for ClusterIP.'
                nullable: true
                pattern: ^(Cluster|Local)$
                type: string
              serviceOverrides:
                description: A partial Service that is merged over each Service. Maps
                  merge, and ports merge by number.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceType:
                description: |-
                  The type of each Listener's Service. OpenShiftRoute is short for ClusterIP with `openshiftRoute: {}`;
                  prefer the long form, which Stackable's secret-operator can parse.
                enum:
                - ClusterIP
                - NodePort
                - LoadBalancer
                - OpenShiftRoute
                type: string
              sharedLoadBalancer:
                description: |-
                  LoadBalancer only: puts all Listeners of a namespace behind one load balancer, and gives each of their ports a
                  number of its own there. The load balancer fields, the annotations and serviceOverrides then shape that shared
                  Service, and a Listener's own Service is of type ClusterIP.
                properties:
                  firstPort:
                    description: The lowest number that a port can get.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  lastPort:
                    description: The highest number that a port can get.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  portsPerBalancer:
                    default: 50
                    description: |-
                      How many ports one load balancer takes before another is made. A number that carries both TCP and UDP counts
                      twice. The default is the limit of a Network Load Balancer on AWS.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                required:
                - firstPort
                - lastPort
                type: object
              waitForDNS:
                description: |-
                  Publishes a new host name only once it resolves, so that a server does not start with a name that it cannot look
                  up. A name that has been published stays, even if it stops resolving.
                type: boolean
            required:
            - serviceType
            type: object
            x-kubernetes-validations:
            - message: openshiftRoute needs serviceType ClusterIP, because the router
                is the way in
              rule: '!has(self.openshiftRoute) || self.serviceType in [''ClusterIP'',
                ''OpenShiftRoute'']'
            - message: gateway needs serviceType ClusterIP, because the Gateway is
                the way in
              rule: '!has(self.gateway) || self.serviceType == ''ClusterIP'''
            - message: gateway and openshiftRoute exclude each other; make a class
                for each
              rule: '!(has(self.gateway) && has(self.openshiftRoute))'
            - message: nodeAddress needs serviceType NodePort, or hostPorts; nothing
                else publishes a node's address
              rule: '!has(self.nodeAddress) || self.serviceType == ''NodePort'' ||
                (has(self.hostPorts) && self.hostPorts)'
            - message: advertisedHost replaces the address that nodeAddress would
                choose; keep one of them
              rule: '!(has(self.nodeAddress) && has(self.advertisedHost))'
            - message: 'releasePinAfter needs pinnedNodePorts: true, with serviceType
                NodePort or hostPorts; nothing else is pinned'
              rule: '!has(self.releasePinAfter) || (self.serviceType == ''NodePort''
                && self.pinnedNodePorts) || (has(self.hostPorts) && self.hostPorts
                && self.pinnedNodePorts)'
            - message: '{node} in advertisedHost needs serviceType NodePort, or hostPorts;
                no other address belongs to one node'
              rule: '!has(self.advertisedHost) || self.serviceType == ''NodePort''
                || !self.advertisedHost.matches(''(?i)[{] *node *[}]'') || (has(self.hostPorts)
                && self.hostPorts)'
            - message: sharedLoadBalancer needs serviceType LoadBalancer
              rule: '!has(self.sharedLoadBalancer) || self.serviceType == ''LoadBalancer'''
            - message: sharedLoadBalancer cannot work with serviceExternalTrafficPolicy
                Local, because a load balancer checks a node for the whole Service
                and not for each port; use Cluster
              rule: '!has(self.sharedLoadBalancer) || !has(self.serviceExternalTrafficPolicy)
                || self.serviceExternalTrafficPolicy != ''Local'''
            - message: hostPorts needs serviceType ClusterIP, because the pod's own
                node is the way in
              rule: '!has(self.hostPorts) || !self.hostPorts || self.serviceType ==
                ''ClusterIP'''
            - message: hostPorts excludes gateway and openshiftRoute; make a class
                for each
              rule: '!has(self.hostPorts) || !self.hostPorts || !(has(self.gateway)
                || has(self.openshiftRoute))'
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}

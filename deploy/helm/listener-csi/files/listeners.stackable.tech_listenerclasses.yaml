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
            description: |-
              How the Listeners of this class are exposed. An edit takes effect on all of them.

              Stackable's listener-operator knows only serviceType (without OpenShiftRoute), serviceExternalTrafficPolicy,
              loadBalancerClass, loadBalancerAllocateNodePorts, serviceAnnotations, serviceOverrides, preferredAddressType and
              pinnedNodePorts. The other fields are additions of listener-csi.
            properties:
              advertisedHost:
                description: |-
                  The host name or IP to publish instead of the discovered address, without waiting for that address. It may hold
                  {listener}, {namespace}, {pod}, {ordinal} and, for NodePort and hostPorts, {node}.

                  Keep {namespace} as a whole label, so that no namespace can take the names of another. Making the name resolve is up
                  to you. {pod} and {ordinal} are known only for a Listener that was made for a volume.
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
                  What a Listener's objectOverrides may do. Narrowing, the default, allows all that lets nobody new in.

                  With Narrowing, they may not change the Service's type, add externalIPs, widen the source ranges or turn node ports
                  on, and on a load balancer they may not change its class, or an annotation that this class sets. Any allows those
                  too. None allows no overrides.
                enum:
                - Narrowing
                - Any
                - None
                type: string
              allowedNamespaces:
                description: |-
                  Selects, by their labels, the namespaces that may use this class. By default, all may.

                  Any other namespace gets ClassNotAllowed. The Listeners that it already has are closed: they keep their addresses,
                  and lead to no pod until it is selected again. A selector that does not parse selects no namespace.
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
              certificate:
                description: Shapes the certificates of the volumes that have the
                  option tls. They get one without this field too.
                properties:
                  clusterNames:
                    description: |-
                      Whether a certificate also has the cluster DNS names of the Listener's Service and of the pod. The default is true.
                      Public issuers refuse such names.
                    type: boolean
                  duration:
                    description: |-
                      How long a certificate is valid, for example "720h". The default is 90 days, and an issuer may choose otherwise.

                      It is renewed shortly before two thirds of its life have passed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1m, in hours, minutes
                        or seconds; write 720h for 30 days
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1m')
                  issuerRef:
                    description: The cert-manager issuer that signs. Without one,
                      each namespace's own CA does.
                    properties:
                      group:
                        description: The API group of an external issuer. The default
                          is cert-manager.io.
                        maxLength: 253
                        type: string
                      kind:
                        description: ClusterIssuer, the kind of an external issuer,
                          or Issuer, which is the default and is found in each pod's
                          namespace.
                        maxLength: 63
                        type: string
                      name:
                        description: The issuer's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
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
                  ClusterIP only: publishes the address of each pod's node with the pod's hostPort, or with the port's own number if
                  the pod is on the host's network.

                  A port that has neither is left out, and so is a native sidecar's, which kubelet does not open. A pod with no port
                  left does not start. The option same-port works only where the hostPort equals the containerPort.

                  A port's hostIP is never published. The port is left out if that is a loopback address, or if it does not cover the
                  InternalIP that is published. The ports of a Listener that you wrote are matched to the pod's by number and
                  protocol, or by targetPortName.
                type: boolean
              loadBalancerAllocateNodePorts:
                default: true
                description: |-
                  LoadBalancer only: whether the Service also gets node ports, which its source ranges do not cover. Turning it off
                  closes those that exist.
                type: boolean
              loadBalancerClass:
                description: |-
                  LoadBalancer only: the Service's loadBalancerClass. Kubernetes does not let it change on an existing load balancer.

                  If you add it too late, the Listeners report WriteRefused, and lead to no pod. Take it out again, or delete their
                  Services, which are then made anew with other addresses.
                nullable: true
                type: string
              nodeAddress:
                description: 'NodePort and hostPorts only: where to find a node''s
                  address. It takes the place of preferredAddressType.'
                properties:
                  annotation:
                    description: |-
                      A Node annotation that holds an IP or host name, or several with commas between them. It is tried before types.

                      If one of them is not valid, the Listener reports InvalidAddress. It does not fall back to types, which might
                      publish a private address where you meant a public one.
                    maxLength: 317
                    type: string
                  types:
                    description: |-
                      The kinds of entry in the Node's status.addresses to try, in order: ExternalDNS, ExternalIP, Hostname, InternalDNS
                      or InternalIP.

                      If there are none, a Node without the annotation gets its address by preferredAddressType.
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
                      The Route's host, which may hold {listener}, {namespace}, {pod} and {ordinal}. By default, each router shard gives
                      one in its own domain.

                      Without a host, the Route gets the subdomain <Service>-<namespace>, for which a shard does not use the cluster's
                      appsDomain. If you remove the host, each Route is made anew, because OpenShift ignores an edit that clears one. A
                      host that did not come from the class, as after a restore from backup, stays until you delete the Route.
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
                  NodePort and hostPorts only: ties a claim to the node where its pod first runs,
                  so that the address survives restarts.

                  The pod cannot start while that node is away; see releasePinAfter. Turning this off frees no claim that is already
                  pinned.
                type: boolean
              preferredAddressType:
                default: HostnameConservative
                description: |-
                  Which kind of address to publish where both exist. HostnameConservative means IP for NodePort and hostPorts, since
                  node names seldom resolve outside, and Hostname otherwise.
                enum:
                - IP
                - Hostname
                - HostnameConservative
                type: string
              releasePinAfter:
                description: |-
                  Frees a pinned claim once its Node object has been gone this long, for example "10m". A NotReady node does not
                  count.

                  The Listener and its node ports stay, and the claim is pinned again where the pod lands.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('0s')
              releaseUnmountedAfter:
                description: |-
                  Takes the Service from a volume's Listener that no pod has mounted for this long, for example "24h".

                  The claim and the Listener stay, and a pod that returns gets a new address. A Listener that a user wrote is never
                  released. The time counts from the last transition of the Listener's Mounted condition.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30m, 24h or 168h; there is no
                    unit for days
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
                description: |-
                  A partial Service, of at most 64 KiB, that is merged over each Service.

                  Maps merge, ports merge by number, and other lists are replaced. It cannot set owners, the label by which the
                  Service selects its pods, the type ExternalName, or the type ClusterIP in a NodePort class. With sharedLoadBalancer,
                  it cannot set the selector, the ports, the type or the traffic policy Local. After a mistake, the last good Service
                  stays, and the Listener reports InvalidOverrides.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceType:
                description: |-
                  The type of each Listener's Service.

                  OpenShiftRoute is short for ClusterIP with `openshiftRoute: {}`. Prefer the long form, which Stackable's
                  secret-operator can parse.
                enum:
                - ClusterIP
                - NodePort
                - LoadBalancer
                - OpenShiftRoute
                type: string
              sharedLoadBalancer:
                description: |-
                  LoadBalancer only: puts all Listeners of a namespace behind one load balancer, and gives each of their ports a
                  number of its own there.

                  The load balancer fields, the annotations and serviceOverrides then shape that shared Service. A Listener's own
                  Service is of type ClusterIP, so its nodePort has no effect. Each open port takes a node port, spare ones included,
                  unless loadBalancerAllocateNodePorts is false. A namespace can use about 7,000 numbers.

                  A Listener that moves here keeps its old way in until its ports are on the shared Service, so a quota on load
                  balancers needs room for one more. While no controller runs, the numbers of a pod that has finished, and is not
                  deleted, go on leading to the IP that it had.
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
                      How many ports one load balancer takes before another is made. A number that carries both TCP and UDP counts twice.

                      All ports of one Listener are on the same load balancer. The default is the limit of a Network Load Balancer on AWS.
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
                  Publishes a new host name only once it resolves, so that a server does not start with a name that it cannot look up.

                  Where the name leads is not checked. A name that has been published stays, even if it stops resolving. If the
                  address changes to a name that does not resolve yet, running pods keep their last files until it does.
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

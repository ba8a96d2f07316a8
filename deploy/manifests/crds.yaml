# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: 0.3.0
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: 0.3.0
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: 0.3.0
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: 0.3.0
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

# Format 1: every field that users or the controller can store. Never edit this file; add another for a new format.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-balancer}
spec:
  serviceType: LoadBalancer
  preferredAddressType: IP
  serviceExternalTrafficPolicy: Local
  loadBalancerClass: example.com/stored
  loadBalancerAllocateNodePorts: false
  serviceAnnotations: {plain: a}
  serviceAnnotationTemplates: {templated: "{listener}"}
  serviceOverrides: {metadata: {annotations: {class: b}}}
  advertisedHost: "{listener}.{namespace}.db.example.com"
  advertisedPorts: {rpc: 443}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-pinned}
spec:
  serviceType: NodePort
  pinnedNodePorts: true
  releasePinAfter: 10m0s
  nodeAddress: {annotation: example.com/public-ip, types: [ExternalDNS, ExternalIP]}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-route}
spec:
  serviceType: OpenShiftRoute
  openshiftRoute: {port: https, tls: None, host: "{pod}.{namespace}.apps.example.com"}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-gateway}
spec:
  serviceType: ClusterIP
  gateway:
    parentRef: {name: edge, namespace: infra, sectionName: tls}
    protocol: HTTP
    port: https
    host: "{pod}.{namespace}.edge.example.com"
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata: {name: stored, namespace: $NAMESPACE}
spec:
  className: stored-balancer
  ports: [{name: rpc, port: 8020, protocol: TCP, nodePort: 31020}]
  extraPodSelectorLabels: {role: namenode}
  publishNotReadyAddresses: false
  objectOverrides:
    - {apiVersion: v1, kind: Service, metadata: {name: stored, namespace: $NAMESPACE, annotations: {listener: c}}}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata: {name: stored-same-port, namespace: $NAMESPACE}
spec: {className: cluster-internal, samePort: true, ports: [{name: rpc, port: 8020}]}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: PodListeners
metadata: {name: pod-stored, namespace: $NAMESPACE}
spec:
  listeners:
    listener:
      scope: Node
      listenerName: stored
      volumeHandle: pvc-5f0c1b0e-7a52-4c0b-9d0e-1f6b1d0c9a11
      bootID: 0b8c5a0e-3a7e-4d7c-8f53-0a4c1f1e2d33
      bindPorts: {rpc: 8020}
      ingressAddresses: [{address: 192.0.2.5, addressType: IP, ports: {rpc: 31020}}]
      startedWith: [{address: 192.0.2.4, addressType: IP, ports: {rpc: 31020}}]
status:
  endpointSummary: "listener: 192.0.2.5 (rpc=31020)"
  conditions:
    - {type: Ready, status: "True", reason: Ready, message: ok, observedGeneration: 1, lastTransitionTime: "2026-12-25T00:00:00Z"}

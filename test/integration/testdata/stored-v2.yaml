# Format 2: every field and kind of object that it adds to format 1. Never edit this file; add another for a new format.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-shared}
spec:
  serviceType: LoadBalancer
  sharedLoadBalancer: {firstPort: 20000, lastPort: 20099, portsPerBalancer: 50}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: stored-host-ports}
spec: {serviceType: ClusterIP, hostPorts: true, waitForDNS: true, advertisedHost: "{node}.nodes.example.com"}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata:
  name: sharing
  labels: {app: db}
  annotations: {listeners.stackable.tech/shared-ports: rpc=20007}
spec:
  className: stored-shared
  ports: [{name: rpc, port: 8020, protocol: TCP, targetPortName: rpc}]
status:
  serviceName: sharing
  ingressAddresses: [{address: 203.0.113.7, addressType: IP, ports: {rpc: 20007}}]
  sharedLoadBalancer: {serviceName: stored-shared-shared-1, ports: {rpc: 20007}}
  portSummary: rpc=20007
---
apiVersion: v1
kind: Service
metadata:
  name: stored-shared-shared-1
  labels:
    app.kubernetes.io/managed-by: listeners.stackable.tech_listener
    listeners.stackable.tech/shared-by-class: stored-shared
spec:
  type: LoadBalancer
  ports: [{name: tcp-20007, port: 20007, protocol: TCP}]
status:
  loadBalancer: {ingress: [{ip: 203.0.113.7}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: stored-shared-shared-1-20007
  labels:
    kubernetes.io/service-name: stored-shared-shared-1
    endpointslice.kubernetes.io/managed-by: listeners.stackable.tech
    listeners.stackable.tech/shared-by-class: stored-shared
    velero.io/exclude-from-backup: "true"
  annotations: {listeners.stackable.tech/listener-name: sharing, listeners.stackable.tech/port: rpc=8020}
addressType: IPv4
ports: [{name: tcp-20007, port: 8020, protocol: TCP}]
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata: {name: troubled}
spec: {className: missing, ports: [{name: rpc, port: 8020}]}
status:
  ingressAddresses: []
  formerNodePorts: {rpc: 31020}
  problem: {reason: ClassNotFound, cause: it does not exist, fix: create it, object: {kind: ListenerClass, name: missing}, needsPerson: true}
  warnings: [{reason: UnknownOption, message: it is mistyped; mend it, cause: it is mistyped, fix: mend it}]
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  className: stored-shared
  minMembers: 1
  shareWith: [shop]
  configMap: {name: db, data: {peers: "${listener.endpoints.rpc}"}}
status:
  memberCount: 1
  members: [{name: sharing, uid: 7d0b4a8e-0c4f-4c3e-9d57-2f1f6b1a9e10, address: 203.0.113.7, addressType: IP, ports: {rpc: 20007}}]
  conditions:
    - {type: Ready, status: "True", reason: Ready, message: ok, observedGeneration: 1, lastTransitionTime: "2026-12-25T00:00:00Z"}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata: {name: mirror}
spec:
  from: {namespace: elsewhere, name: db}
status:
  memberCount: 0
  problem: {reason: GroupNotFound, cause: it does not exist, fix: create it, object: {kind: ListenerGroup, name: db}, needsPerson: true}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: PodListeners
metadata: {name: pod-stored}
spec:
  listeners:
    listener:
      scope: Cluster
      ingressAddresses: [{address: 203.0.113.7, addressType: IP, ports: {rpc: 20007}}]
      superseded: [{address: 203.0.113.6, addressType: IP, ports: {rpc: 20007}}]
      changedAt: "2026-12-25T00:00:00Z"
  extras:
    listener:
      volumeHandle: pvc-5f0c1b0e-7a52-4c0b-9d0e-1f6b1d0c9a11
      groupName: db
      members: [{name: sharing, address: 203.0.113.7, addressType: IP, ports: {rpc: 20007}}]
      files: {server.conf: "advertise = 203.0.113.7:20007"}
      launcher: true
status:
  problem:
    reason: ClassNotFound
    cause: it does not exist
    fix: create it
    object: {kind: ListenerClass, name: missing}
    needsPerson: true
    volume: other
    listener: troubled

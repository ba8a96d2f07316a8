# Valkey Cluster with three primaries, for clients outside the cluster. See docs/recipes.md#valkey. It has no password.
#
# A server that comes back with another address tells the others, as long as it can reach one of them. If all addresses change at
# once, introduce the servers again with CLUSTER MEET. A class that pins its pods, or a load balancer, keeps them from changing.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  replicas: 3
  podManagementPolicy: Parallel
  minReadySeconds: 3 # In a rolling update, the others learn one server's new address before the next gets its own.
  selector:
    matchLabels: {app.kubernetes.io/name: valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: valkey}
      annotations:
        # The file /listener/valkey.conf. These three lines are all that Valkey needs to be reached from outside.
        listener.listeners.stackable.tech/file.valkey.conf: |
          cluster-announce-ip ${listener.address}
          cluster-announce-port ${listener.port.client}
          cluster-announce-bus-port ${listener.port.bus}
    spec:
      containers:
        - name: valkey
          image: valkey/valkey:9.1
          args: [valkey-server, /listener/valkey.conf, --cluster-enabled, "yes", --appendonly, "yes"]
          ports:
            - {name: client, containerPort: 6379}
            - {name: bus, containerPort: 16379}
          readinessProbe:
            tcpSocket: {port: client}
            periodSeconds: 2
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: listener
        annotations:
          listeners.stackable.tech/listener-class: external-unstable
      spec:
        storageClassName: listeners.stackable.tech
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: "1"}}
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
# The list of all three servers, for the command that forms the cluster and for clients.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata:
  name: valkey
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: valkey}
  minMembers: 3
  configMap: {name: valkey}

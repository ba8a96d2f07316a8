# A MongoDB replica set of three, for clients outside the cluster. See docs/recipes.md#mongodb. It has no password.
#
# It uses TLS, between the members too. MongoDB does not follow the files, so each pod is replaced after its certificate is renewed.
# Each pod must be able to reach its own outside address. If an address changes, or you add a member, use rs.reconfig() or rs.add().
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mongo
spec:
  replicas: 3
  podManagementPolicy: Parallel # Each pod waits until all three have an address.
  selector:
    matchLabels: {app.kubernetes.io/name: mongo}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mongo}
      annotations:
        listener.listeners.stackable.tech/listener-group: mongo
        # Run this file once to form the set. MongoDB tells clients the addresses that the set was formed with.
        listener.listeners.stackable.tech/file.initiate.js: |
          rs.initiate({_id: "rs", members: "${listener.endpoints.mongo}".split(",").map((host, _id) => ({_id, host}))})
    spec:
      containers:
        - name: mongo
          image: mongo:8
          args:
            - --replSet=rs
            - --tlsMode=requireTLS
            - --tlsCertificateKeyFile=/listener/tls/combined.pem
            - --tlsCAFile=/listener/tls/ca.crt
            - --tlsAllowConnectionsWithoutCertificates # Without this, only clients with a certificate from the same CA get in.
          ports:
            - {name: mongo, containerPort: 27017}
          readinessProbe:
            tcpSocket: {port: mongo}
            periodSeconds: 2
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: data, mountPath: /data/db}
  volumeClaimTemplates:
    - metadata:
        name: listener
        annotations:
          listeners.stackable.tech/listener-class: external-pinned
          listeners.stackable.tech/tls: "true"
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
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata:
  name: mongo
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mongo}
  minMembers: 3
  shareWith: [shop]

# Three NATS servers for clients outside the cluster, in an image that has no shell. See docs/recipes.md#nats. They have no password.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats}
    spec:
      containers:
        - name: nats
          image: nats:2.11-scratch
          command: [/listener/run, /nats-server] # The launcher, and then the image's own entry point.
          args:
            - --client_advertise=${listener.endpoint.client} # This line is all that NATS needs to be reached from outside.
            - --cluster_name=nats
            - --cluster=nats://0.0.0.0:6222
            - --routes=nats://nats-0.nats:6222,nats://nats-1.nats:6222,nats://nats-2.nats:6222
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
          readinessProbe:
            tcpSocket: {port: client}
            periodSeconds: 2
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
      # A replaced pod gets another node port. If clients keep a list in their configuration, use a claim template and a class with
      # stable addresses.
      volumes:
        - name: listener
          csi:
            driver: listeners.stackable.tech
            volumeAttributes:
              listeners.stackable.tech/listener-class: external-unstable
              listeners.stackable.tech/ports: client
              listeners.stackable.tech/launcher: "true"
---
# The servers reach each other through this Service, inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: route, port: 6222}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata:
  name: nats
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  configMap:
    name: nats
    data:
      NATS_URL: ${listener.endpoints.client}

# This pod only holds a certificate that a client outside can copy. If a copy leaks, rotate the namespace's CA.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: etcd-client
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: etcd-client}
  template:
    metadata:
      labels: {app.kubernetes.io/name: etcd-client}
      annotations:
        listeners.stackable.tech/inject: cluster-internal
        listener.listeners.stackable.tech/tls: "true"
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: client
          image: busybox:1
          command: [sleep, infinity]
          ports:
            - {name: unused, containerPort: 1} # A listener volume needs a port.

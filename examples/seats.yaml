# A StatefulSet whose replicas each join a Listener that you have written: db-0 joins seat-0, and db-1 joins seat-1.
# The addresses belong to the Listeners, so they outlive the pods, the claims and the StatefulSet. See docs/volume.md.
#
# Replace the IP with one that you have reserved, and the annotation with the one that your load balancer reads.
#
# In the templates of a class, use {listener} for such Listeners, because {pod} and {ordinal} are not known for them.
#
# Stackable's secret-operator does not fill in {ordinal}, so a pod whose secret has the scope listener-volume=<volume> stays Pending.
# Add "node" to that scope, or write the full name on each claim, which also works with the backend k8sSearch:
#
#   kubectl annotate pvc listener-db-0 --overwrite listeners.stackable.tech/listener-name=seat-0
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata:
  name: seat-0
  labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: db}
spec:
  className: external-stable
  ports:
    - {name: http, port: 8080}
  objectOverrides:
    - apiVersion: v1
      kind: Service
      metadata:
        name: seat-0
        namespace: default # the Listener's own namespace
        annotations: {metallb.io/loadBalancerIPs: 198.18.65.30}
---
# Each seat has its own class. This one has a fixed node port instead of a load balancer.
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata:
  name: seat-1
  labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: db}
spec:
  className: external-unstable
  ports:
    - {name: http, port: 8080, nodePort: 30061}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: db}
  volumeClaimTemplates:
    - metadata:
        name: listener
        annotations: {listeners.stackable.tech/listener-name: "seat-{ordinal}"}
      spec:
        storageClassName: listeners.stackable.tech
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: "1"}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: db}
    spec:
      containers:
        - name: server
          image: busybox:1
          command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
      terminationGracePeriodSeconds: 1

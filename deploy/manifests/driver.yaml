# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: listeners.stackable.tech
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: "0.3.0"
provisioner: listeners.stackable.tech
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: listeners.stackable.tech
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: "0.3.0"
    # Lets OpenShift admit inline volumes of this driver in restricted namespaces.
    security.openshift.io/csi-ephemeral-volume-profile: restricted
spec:
  attachRequired: false
  podInfoOnMount: true
  volumeLifecycleModes: [Ephemeral, Persistent]
  requiresRepublish: true
  fsGroupPolicy: None

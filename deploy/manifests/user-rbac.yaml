# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
# Names in PodListeners end up in certificates, so users may write neither those, nor a status, nor a class.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-csi-view
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [listeners.stackable.tech], resources: [listeners, listenergroups, podlisteners, listenerclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-csi-edit
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [listeners.stackable.tech], resources: [listeners, listenergroups], verbs: [create, update, patch, delete, deletecollection]}

# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: listener-csi-node
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-csi-node
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
    app.kubernetes.io/version: "0.3.0"
rules:
  - {apiGroups: [listeners.stackable.tech], resources: [podlisteners], verbs: [list, watch]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: listener-csi-node
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: listener-csi-node}
subjects:
  - {kind: ServiceAccount, name: listener-csi-node, namespace: listener-system}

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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-csi-node
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
rules:
  - {apiGroups: [listeners.stackable.tech], resources: [podlisteners], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: listener-csi-node
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: listener-csi-node}
subjects:
  - {kind: ServiceAccount, name: listener-csi-node, namespace: listener-system}

# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
# Some clusters, GKE among them, admit pods of these priority classes only in a namespace with a quota that names
# them. The quota need only exist, so this one sets no limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: listener-csi-critical-pods
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/version: "0.3.0"
spec:
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-cluster-critical","system-node-critical"]

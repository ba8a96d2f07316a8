# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
# Admits the node plugin on OpenShift. The controller needs no more than restricted-v2.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: listener-csi-node
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
    app.kubernetes.io/version: "0.3.0"
users:
  - system:serviceaccount:listener-system:listener-csi-node
priority: 0
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: true
allowPrivilegedContainer: true
allowedCapabilities: []
defaultAddCapabilities: []
requiredDropCapabilities: []
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [hostPath, projected]

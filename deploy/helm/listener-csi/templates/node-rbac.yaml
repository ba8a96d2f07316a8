apiVersion: v1
kind: ServiceAccount
metadata:
  name: listener-csi-node
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "listener.labels" "node" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-csi-node
  labels:
    {{- include "listener.labels" "node" | nindent 4 }}
rules:
  - {apiGroups: [listeners.stackable.tech], resources: [podlisteners], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: listener-csi-node
  labels:
    {{- include "listener.labels" "node" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: listener-csi-node}
subjects:
  - {kind: ServiceAccount, name: listener-csi-node, namespace: {{ .Release.Namespace }}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: listener-csi-node
  labels:
    {{- include "listener.labels" "node" | nindent 4 }}
users:
  - system:serviceaccount:{{ .Release.Namespace }}:listener-csi-node
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
allowedCapabilities: [DAC_OVERRIDE, FOWNER]
requiredDropCapabilities: [ALL]
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [hostPath, projected]
{{- end }}

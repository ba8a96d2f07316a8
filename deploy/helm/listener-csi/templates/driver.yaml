{{- /* With --take-ownership, Helm would take the driver from an operator that is still running. */ -}}
{{- with lookup "storage.k8s.io/v1" "CSIDriver" "" "listeners.stackable.tech" }}
{{- if ne (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "listener-csi" }}
{{- fail "CSIDriver listeners.stackable.tech belongs to another operator, probably Stackable's listener-operator; remove that first, as docs/install.md#take-over-from-stackable describes" }}
{{- end }}
{{- end }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: listeners.stackable.tech
  labels:
    {{- include "listener.labels" (list $ "") | nindent 4 }}
    # Lets OpenShift admit inline volumes of this driver in restricted namespaces.
    security.openshift.io/csi-ephemeral-volume-profile: restricted
spec:
  attachRequired: false
  podInfoOnMount: true
  volumeLifecycleModes: [Ephemeral, Persistent]
  requiresRepublish: true
  fsGroupPolicy: None
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: listeners.stackable.tech
  labels:
    {{- include "listener.labels" (list $ "") | nindent 4 }}
provisioner: listeners.stackable.tech
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete

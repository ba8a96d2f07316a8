# The preset stable-nodes. This release's CRD has no pinnedNodePorts, and fills in the traffic policy.
{{- range $name, $type := dict "cluster-internal" "ClusterIP" "external-unstable" "NodePort" "external-stable" "NodePort" }}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata: {name: {{ $name }}}
spec: {serviceType: {{ $type }}, serviceExternalTrafficPolicy: Local}
{{- end }}

{{/* Names are fixed: a cluster has one driver of a name, and so one release. */}}

{{/* The labels that select a component's pods. They never change, since a workload's selector cannot. Takes COMPONENT. */}}
{{- define "listener.selector" -}}
app.kubernetes.io/name: listener-csi
{{- with . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* The labels of every object. Takes (list $ COMPONENT), or (list $ COMPONENT MORE-LABELS). */}}
{{- define "listener.labels" -}}
{{- $root := first . -}}
{{ include "listener.selector" (index . 1) }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- $labels := deepCopy ($root.Values.commonLabels | default dict) }}
{{- range slice . 2 }}
{{- $labels = mergeOverwrite $labels (. | default dict) }}
{{- end }}
{{- range $key, $value := $labels }}
{{- if has (trim $key) (list "app.kubernetes.io/name" "app.kubernetes.io/component" "app.kubernetes.io/version") }}
{{- fail (printf "commonLabels, serviceMonitor.labels and prometheusRule.labels may not set %s, by which listener-csi finds its own parts; use another key, such as app.kubernetes.io/part-of" $key) }}
{{- end }}
{{ trim $key | quote }}: {{ include "listener.text" $value | trim | quote }}
{{- end }}
{{- end }}

{{/* Writes a number or a boolean as it was typed. toString would turn 20260101 into 2.0260101e+07. */}}
{{- define "listener.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{- define "listener.image" -}}
{{- $image := .Values.image }}
{{- $tag := include "listener.text" ($image.tag | default "") | trim }}
{{- $digest := $image.digest | default "" | trim | lower | trimPrefix "@" | trimPrefix "sha256:" }}
{{- if and $digest (not (regexMatch "^[0-9a-f]{64}$" $digest)) }}
{{- fail (printf "image.digest %q is not a digest; write sha256: and 64 hexadecimal digits, as \"make push\" prints it" $image.digest) }}
{{- end }}
{{- trim $image.repository }}:{{ $tag | default .Chart.AppVersion }}{{ with $digest }}@sha256:{{ . }}{{ end }}
{{- end }}

{{- define "listener.preset" -}}
{{- $preset := .Values.preset | trim | lower }}
{{- if not (has $preset (list "ephemeral-nodes" "stable-nodes" "none")) }}
{{- fail (printf "preset %q is not known; use ephemeral-nodes, stable-nodes or none" .Values.preset) }}
{{- end }}
{{- $preset }}
{{- end }}

{{- define "listener.kubeletDir" -}}
{{- $dir := .Values.kubeletDir | trim | clean }}
{{- if not (isAbs $dir) }}
{{- fail (printf "kubeletDir %q is not an absolute path; set it to kubelet's --root-dir, usually /var/lib/kubelet" .Values.kubeletDir) }}
{{- end }}
{{- if gt (len $dir) 56 }}
{{- fail (printf "kubeletDir %q is longer than 56 characters, which leaves no room for the path of a Unix socket; give kubelet a shorter --root-dir" $dir) }}
{{- end }}
{{- $dir }}
{{- end }}

{{/* Not empty if certificates are on. "helm upgrade --reuse-values" from a release without that value leaves them off. */}}
{{- define "listener.certificates" -}}
{{- if (.Values.certificates).enabled }}true{{ end }}
{{- end }}

{{/*
The API version of the policy that injects volumes, or nothing if it is off or the cluster lacks the kind. Kubernetes' version
would not tell: with no cluster to ask, Helm assumes the one that it was built for.
*/}}
{{- define "listener.injectionAPI" -}}
{{- if (.Values.injection).enabled }}
{{- range list "admissionregistration.k8s.io/v1" "admissionregistration.k8s.io/v1beta1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}{{ . }}{{ break }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* What both pods share. Takes (list $ COMPONENT-VALUES). */}}
{{- define "listener.pod" -}}
{{- $own := index . 1 -}}
enableServiceLinks: false
{{- range $key, $value := pick $own "priorityClassName" "nodeSelector" "tolerations" "affinity" | merge (dict "imagePullSecrets" (first .).Values.image.pullSecrets) }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What both containers share. Takes (list $ COMPONENT-VALUES). */}}
{{- define "listener.container" -}}
{{- $root := first . -}}
image: {{ include "listener.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
livenessProbe:
  httpGet: {path: /healthz, port: health}
  timeoutSeconds: 5
  failureThreshold: 6
resources:
  {{- (index . 1).resources | default dict | toYaml | nindent 2 }}
{{- end }}

{{/* The arguments that both programs end with. Takes (list $ COMPONENT-VALUES). */}}
{{- define "listener.args" -}}
{{- $root := first . -}}
- --v={{ $root.Values.logLevel }}
{{- if eq (include "listener.logFormat" $root) "json" }}
- --logging-format=json
{{- end }}
{{- range (index . 1).extraArgs }}
- {{ trim . | quote }}
{{- end }}
{{- end }}

{{/*
A container's variables. One of extraEnv replaces ours of the same name, since server-side apply refuses a name that is
there twice. Takes (list COMPONENT-VALUES OUR-VARIABLES).
*/}}
{{- define "listener.env" -}}
{{- $own := first . }}
{{- $extra := $own.extraEnv | default list }}
{{- $replaced := list }}
{{- range $extra }}
{{- $replaced = append $replaced .name }}
{{- end }}
{{- $variables := list }}
{{- range concat (index . 1) (include "listener.memoryLimit" $own | fromYamlArray | default list) }}
{{- if not (has .name $replaced) }}
{{- $variables = append $variables . }}
{{- end }}
{{- end }}
{{- range $extra }}
{{- $variable := deepCopy . }}
{{- if hasKey . "value" }}
{{- $_ := set $variable "value" (include "listener.text" .value) }}
{{- end }}
{{- $variables = append $variables $variable }}
{{- end }}
{{- toYaml $variables }}
{{- end }}

{{/* Has Go collect garbage harder at 80% of the memory limit, before the kernel ends it. Takes COMPONENT-VALUES. */}}
{{- define "listener.memoryLimit" -}}
{{- $limit := dig "resources" "limits" "memory" "" . | toString }}
{{- $unit := regexFind "[A-Za-z]+$" $limit }}
{{- with get (dict "Mi" 1024 "Gi" 1048576 "M" 976 "G" 976562) $unit -}}
- {name: GOMEMLIMIT, value: {{ mulf (trimSuffix $unit $limit) . 0.8 | int64 }}KiB}
{{- end }}
{{- end }}

{{- define "listener.logFormat" -}}
{{- $format := .Values.logFormat | default "text" | trim | lower -}}
{{- if not (has $format (list "text" "json")) -}}
{{- fail (printf "logFormat %q is not known; use text or json" .Values.logFormat) -}}
{{- end -}}
{{- $format -}}
{{- end -}}

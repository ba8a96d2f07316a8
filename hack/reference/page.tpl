{{- /* crd-ref-docs starts at the template "gvList", with a list that holds our one API version. */ -}}
{{- define "gvList" -}}
{{- $api := first . -}}
{{- /* These types appear in several kinds, so their fields are listed once, at the end. */ -}}
{{- $shared := list "IngressAddress" "GroupMember" "Problem" -}}
<!-- Generated from pkg/listener/v1alpha1 by "make generate". Do not edit. -->

# Reference

These are the fields of the kinds in `{{ $api.GroupVersionString }}`. `kubectl explain` marks those that are required,
has the inner fields of certificates, problems and warnings, and says more about many fields, as in `kubectl explain listenerclass.spec.hostPorts`. `kubectl get listener-csi` lists the objects of
all kinds. A volume's options and files are in [The listener volume](volume.md).
{{- range $api.SortedKinds }}
{{- $kind := $api.TypeForKind . }}
{{- if not (hasSuffix "List" .) }}

## {{ . }}

{{ template "summary" $kind.Doc }}
{{- range $kind.Members }}

### {{ $kind.Name }} {{ .Name }}
{{ template "fields" dict "of" .Type "indent" "" "shared" $shared }}
{{- end }}
{{- end }}
{{- end }}
{{- range $shared }}
{{- $type := index $api.Types . }}

## {{ . }}

{{ template "summary" $type.Doc }}
{{ template "fields" dict "of" $type "indent" "" "shared" $shared }}
{{- end }}
{{ end -}}

{{- /* The fields of a struct, and below each the fields of the struct that it holds. A terse one has none below it. */ -}}
{{- define "fields" -}}
{{- range .of.Members }}
{{- $type := .Type }}
{{- if $type.ValueType }}{{ $type = $type.ValueType }}{{ end }}
{{- $ours := and $type.Members (hasSuffix "/v1alpha1" $type.Package) }}
{{- $linked := and $ours (has $type.Name $.shared) }}
{{ $.indent }}- `{{ .Name }}` ({{ template "type" dict "of" .Type "shared" $.shared }}
{{- with .Default }}, default `{{ . }}`{{ end }}): {{ template "summary" .Doc }}
{{- $terse := has $type.Name (list "VolumeCertificate" "VolumeProblem" "Warning") }}
{{- if and $ours (not $linked) (not $terse) }}{{ template "fields" dict "of" $type "indent" (print $.indent "  ") "shared" $.shared }}{{ end }}
{{- end }}
{{- end -}}

{{- /* A type as the author of a manifest knows it. The kinds are numbers: 0 an alias, 1 basic, 3 a map, 4 a pointer, 5 a slice. */ -}}
{{- define "type" -}}
{{- $kind := int .of.Kind }}
{{- $values := "" }}
{{- range .of.Validation }}{{ if hasPrefix "Enum: " . }}{{ $values = trimPrefix "Enum: " . | trimAll "[]" }}{{ end }}{{ end }}
{{- if $values }}`{{ replace " " "`, `" $values }}`
{{- else if eq $kind 3 }}map
{{- else if eq $kind 5 }}list{{ if has .of.Name .shared }} of {{ markdownRenderLocalLink .of.Name }}{{ end }}
{{- else if or (eq $kind 0) (eq $kind 4) }}{{ template "type" dict "of" .of.UnderlyingType "shared" .shared }}
{{- else if eq $kind 1 }}{{ markdownRenderType .of }}
{{- else if has .of.Name .shared }}{{ markdownRenderLocalLink .of.Name }}
{{- else if eq .of.Name "Duration" "Time" }}{{ lower .of.Name }}
{{- else }}object
{{- end }}
{{- end -}}

{{- /* The first paragraph of a doc comment, on one line. Markdown would take <name> for a tag. */ -}}
{{- define "summary" -}}
{{ splitList "\n\n" . | first | trim | replace "\n" " " | replace "<" "\\<" }}
{{- end -}}

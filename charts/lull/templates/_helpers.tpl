{{/* A cluster has one Lull, since it has one CRD, so names don't depend on the release. */}}
{{- define "lull.name" -}}lull-operator{{- end }}

{{/* The early webhook's configuration, or nothing if that is off. Webhooks run in the order of these names. */}}
{{- define "lull.earlyName" -}}
{{- if dig "early" true .Values.webhook }}00-{{ include "lull.name" . }}{{ end -}}
{{- end }}

{{/* Takes (list OURS THEIRS), and gives a map of both in which ours win. `--set a=true` means the text "true". */}}
{{- define "lull.withUsers" -}}
{{- $both := dict -}}
{{- range $key, $value := last . }}{{ $_ := set $both $key (ternary $value (toJson $value) (kindIs "string" $value)) }}{{ end -}}
{{- toJson (mergeOverwrite $both (first .)) -}}
{{- end }}

{{/* Takes (list $ LABELS), for the operator's pods and those of the chart's Jobs. */}}
{{- define "lull.podMetadata" -}}
{{- $operator := (first .).Values.operator -}}
labels: {{ include "lull.withUsers" (list (last .) $operator.podLabels) }}
# These pods must never need the operator.
annotations: {{ include "lull.withUsers" (list (dict "lull.dev/policy" "none") $operator.podAnnotations) }}
{{- end }}

{{- define "lull.selector" -}}
app.kubernetes.io/name: lull-operator
{{- end }}

{{- define "lull.labels" -}}
app.kubernetes.io/part-of: lull
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "lull.image" -}}
{{- $root := first . -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
{{ trimSuffix "/" $root.Values.image.registry }}/{{ last . }}:{{ $tag }}
{{- end }}

{{/* Takes (list $ IMAGE PROBLEM), and gives the image unless its tag is a version before the chart's. */}}
{{- define "lull.unlessOlder" -}}
{{- $wanted := (first .).Chart.AppVersion -}}
{{- $image := index . 1 -}}
{{- $version := first (splitList "@" $image) | regexFind `:v?\d+\.\d+\.\d+(-[^:/]*)?$` | regexFind `\d+\.\d+\.\d+` -}}
{{- if and $version (semverCompare (print "<" $wanted) $version) -}}
{{- fail (printf "%s is %s, which is not supported: set image.tag and agent.image to %s, or leave them empty" $image (last .) $wanted) -}}
{{- end -}}
{{ $image }}
{{- end }}

{{- define "lull.agentImage" -}}
{{ include "lull.unlessOlder" (list . (.Values.agent.image | default (include "lull.image" (list . "lull-agent"))) "older than the operator") }}
{{- end }}

{{/* An upgrade with --reuse-values may have neither value. */}}
{{- define "lull.allowances" -}}
{{- toJson (dict "unfitPolicy" (.Values.webhook.unfitPolicy | default "Trim") "agentImages" (.Values.agent.allowedImages | default list)) -}}
{{- end }}

{{/* Gives nothing if the hooks' Jobs are not to be rendered. Under `helm template` a lookup finds nothing. */}}
{{- define "lull.hasHooks" -}}
{{- $hooks := .Values.hooks | default "Auto" -}}
{{- if or (eq $hooks "Always") (and (eq $hooks "Auto") (lookup "v1" "Namespace" "" "kube-system")) }}true{{ end -}}
{{- end }}

{{- define "lull.settings" -}}
{{- $settings := dict "agentImage" (include "lull.agentImage" .) "agentPullPolicy" .Values.image.pullPolicy "agentPullSecrets" .Values.agent.pullSecrets "agentResources" .Values.agent.resources "policyDefaults" .Values.policyDefaults -}}
{{- if .Values.agent.redirect }}{{ $_ := set $settings "agentRedirect" true }}{{ end -}}
{{- toJson $settings -}}
{{- end }}

{{- define "lull.secret" -}}
{{ include "lull.name" . }}{{ if .Values.certificate.certManager.enabled }}-tls{{ end }}
{{- end }}

{{/* What the operator's pods and those of the chart's Jobs have in common. */}}
{{- define "lull.podSpec" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- $secrets := .Values.image.pullSecrets | default list }}
{{- if dig "checkImage" true .Values.agent }}{{ $secrets = concat $secrets .Values.agent.pullSecrets | uniq }}{{ end }}
{{- with $secrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values.operator $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "lull.container" -}}
image: {{ include "lull.unlessOlder" (list . (include "lull.image" (list . "lull-operator")) "older than the chart") | quote }}
{{ include "lull.containerButImage" . }}
{{- end }}

{{- define "lull.containerButImage" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.operator.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* An upgrade with --reuse-values may have no logLevel. */}}
{{- define "lull.logLevel" -}}
{name: LULL_LOG_LEVEL, value: {{ .Values.logLevel | default "info" }}}
{{- end }}

{{/* Takes (list PAIR EXEMPT), both in CEL. Gives a rule that two maps are the same, but for each `key` that is exempt. */}}
{{- define "lull.sameBut" -}}
{{- printf "%[1]s.all(either, either.all(key, %[2]s || %[1]s[0][?key] == %[1]s[1][?key]))" (first .) (last .) -}}
{{- end }}

{{/*
Takes (list $ GROUP RESOURCE OPERATION), and has an admission policy match the operator's calls of that kind. The defaults
are spelt out, since a server-side apply takes the constraints whole, and would see a conflict with the stored ones.
*/}}
{{- define "lull.operatorsCalls" -}}
{{- $root := first . -}}
matchConstraints:
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - {apiGroups: [{{ index . 1 | quote }}], apiVersions: [v1], resources: [{{ index . 2 }}], operations: [{{ last . }}], scope: "*"}
matchConditions:
  - name: is-lulls-operator
    expression: request.userInfo.?username == optional.of('system:serviceaccount:{{ $root.Release.Namespace }}:{{ include "lull.name" $root }}')
{{- end }}

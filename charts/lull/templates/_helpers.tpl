{{/* A cluster has one Lull, since it has one CRD, so names don't depend on the release. */}}
{{- define "lull.name" -}}lull-operator{{- end }}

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

{{- define "lull.settings" -}}
{{- $image := .Values.agent.image | default (include "lull.image" (list . "lull-agent")) -}}
{{- toJson (dict "agentImage" $image "agentPullPolicy" .Values.image.pullPolicy "agentPullSecrets" .Values.agent.pullSecrets "agentResources" .Values.agent.resources "policyDefaults" .Values.policyDefaults) -}}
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
{{- with .Values.image.pullSecrets }}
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
image: {{ include "lull.image" (list . "lull-operator") | quote }}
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

{{/* Takes (list $ PATH). The operator fills in the caBundle, so rendering is repeatable. */}}
{{- define "lull.webhook" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "lull.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ last . }}
{{- end }}

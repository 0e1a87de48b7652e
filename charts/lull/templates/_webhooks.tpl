{{/* Takes (list $ PATH). The operator fills in the caBundle, so rendering is repeatable. */}}
{{- define "lull.client" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    name: {{ include "lull.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ last . }}
{{- end }}

{{/* Takes (list $ PATH). */}}
{{- define "lull.webhook" -}}
{{ include "lull.client" . }}
timeoutSeconds: {{ (first .).Values.webhook.timeoutSeconds }}
{{- end }}

{{/* Takes (list $ ANNOTATIONS), and adds those that every configuration has. */}}
{{- define "lull.webhookAnnotations" -}}
{{- $root := first . -}}
{{- $ours := last . -}}
{{- if $root.Values.certificate.certManager.enabled -}}
{{- $_ := set $ours "cert-manager.io/inject-ca-from" (printf "%s/%s" $root.Release.Namespace (include "lull.name" $root)) -}}
{{- end -}}
{{ include "lull.withUsers" (list $ours $root.Values.webhook.annotations) }}
{{- end }}

{{- define "lull.isAnnotated" -}}
has(object.metadata.annotations) && 'lull.dev/policy' in object.metadata.annotations
{{- end }}

{{- define "lull.newPods" -}}
rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}]
{{- end }}

{{/* A pod that another webhook opts out still comes to the main one, which withdraws the early one's agent. */}}
{{- define "lull.annotatedPods" -}}
{{ include "lull.newPods" . }}
matchConditions:
  - name: names-a-policy
    expression: >-
      {{ include "lull.isAnnotated" . }} &&
      (object.metadata.annotations['lull.dev/policy'] != 'none' || 'lull.dev/provisional' in object.metadata.annotations)
{{- end }}

{{/* Takes the name of the configuration whose webhook namespace.lull.dev this is for. */}}
{{- define "lull.podsOfLabelledNamespaces" -}}
{{ include "lull.newPods" . }}
{{- with include "lull.selectorOfAnotherManager" . }}
namespaceSelector: {{ . }}
{{- else }}
namespaceSelector:
  matchExpressions:
    - {key: lull.dev/policy, operator: Exists}
    - {key: lull.dev/policy, operator: NotIn, values: [none]}
    # The network and DNS that the operator needs must never wait for the operator.
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
{{- end }}
matchConditions:
  - name: leaves-it-to-its-namespace
    expression: "!({{ include "lull.isAnnotated" . }})"
{{- end }}

{{/*
Takes the same. Gives that webhook's selector if another manager has taken it over, as AKS does, and else nothing.
A server-side apply of any other value would be refused as a conflict. Whatever installs the chart owns the rules too.
*/}}
{{- define "lull.selectorOfAnotherManager" -}}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" . -}}
{{- $isTaken := false -}}
{{- range dig "metadata" "managedFields" list $live -}}
{{- $owned := dig "fieldsV1" "f:webhooks" `k:{"name":"namespace.lull.dev"}` dict . -}}
{{- if and (hasKey $owned "f:namespaceSelector") (not (hasKey $owned "f:rules")) }}{{ $isTaken = true }}{{ end -}}
{{- end -}}
{{- range $live.webhooks -}}
{{- if and $isTaken (eq .name "namespace.lull.dev") }}{{ toJson .namespaceSelector }}{{ end -}}
{{- end -}}
{{- end }}

{{/*
Takes (list $ CONFIGURATION WEBHOOK ROUTE). The operator fills in the caBundle and a secret path, so rendering is
repeatable. Replicas of 0.1.0 and 0.2.0 answer only at ROUTE itself, so a webhook that still has that path keeps it.
*/}}
{{- define "lull.client" -}}
{{- $root := first . -}}
{{- $webhook := index . 2 -}}
{{- $route := last . -}}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (index . 1) -}}
{{- include "lull.service" $root }}
{{- range $live.webhooks }}
{{- if and (eq .name $webhook) (eq (dig "clientConfig" "service" "path" "" .) $route) }}
    path: {{ $route }}
{{- end }}
{{- end }}
{{- end }}

{{/* It ends within the Service's reference, so that a path can follow. */}}
{{- define "lull.service" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    name: {{ include "lull.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Takes (list $ WEBHOOK ROUTE), for the main configuration. */}}
{{- define "lull.webhook" -}}
{{- $root := first . -}}
{{ include "lull.client" (list $root (include "lull.name" $root) (index . 1) (last .)) }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
{{- end }}

{{- define "lull.webhookLabels" -}}
{{ include "lull.labels" . }}
app.kubernetes.io/component: webhook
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

{{- define "lull.workloadsThatNameAPolicy" -}}
matchConditions:
  - name: names-a-policy-or-has-a-copy
    expression: >-
      {{ include "lull.isAnnotated" . }} ||
      object.?spec.?template.?metadata.?annotations.orValue({}).exists(key,
        key == 'lull.dev/policy-copied' ||
        key == 'lull.dev/policy' && object.spec.template.metadata.annotations[key] != 'none')
{{- end }}

{{- define "lull.newPods" -}}
rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}]
{{- end }}

{{/*
A pod that another webhook opts out still comes to the main one, which withdraws the early one's agent. So does a copy of
an injected pod that has kept Lull's gate but not the label by which the operator would find it.
*/}}
{{- define "lull.annotatedPods" -}}
{{ include "lull.newPods" . }}
matchConditions:
  - name: names-a-policy
    expression: >-
      {{ include "lull.isAnnotated" . }} &&
      (object.metadata.annotations['lull.dev/policy'] != 'none' || 'lull.dev/provisional' in object.metadata.annotations) ||
      object.spec.?readinessGates.orValue([]).exists(gate, gate.conditionType == 'lull.dev/ready') &&
      !('lull.dev/injected' in object.metadata.?labels.orValue({}))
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

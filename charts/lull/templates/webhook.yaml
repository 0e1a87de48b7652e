{{- $settings := dict "lull.dev/settings" (include "lull.settings" .) "lull.dev/missing-policy" .Values.webhook.missingPolicy "lull.dev/allowances" (include "lull.allowances" .) -}}
# The API server applies these conditions itself, so what has not opted in never reaches Lull.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "lull.name" . }}
  labels: {{- include "lull.webhookLabels" . | nindent 4 }}
  annotations: {{ include "lull.webhookAnnotations" (list . $settings) }}
webhooks:
  - name: pod.lull.dev
    {{- include "lull.webhook" (list . "pod.lull.dev" "/pods") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    {{- include "lull.annotatedPods" . | nindent 4 }}

  - name: namespace.lull.dev
    {{- include "lull.webhook" (list . "namespace.lull.dev" "/pods") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    {{- include "lull.podsOfLabelledNamespaces" (include "lull.name" .) | nindent 4 }}

  - name: workload.lull.dev
    {{- include "lull.webhook" (list . "workload.lull.dev" "/workloads") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE], scope: Namespaced}
    {{- include "lull.workloadsThatNameAPolicy" . | nindent 4 }}

  # The operator writes its rules: one for each kind that it may read. See workload-kinds.yaml.
  - name: custom-workload.lull.dev
    {{- include "lull.webhook" (list . "custom-workload.lull.dev" "/workloads") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- include "lull.workloadsThatNameAPolicy" . | nindent 4 }}

  - name: policy.lull.dev
    {{- include "lull.webhook" (list . "policy.lull.dev" "/policies") | nindent 4 }}
    failurePolicy: Ignore
    rules:
      - {apiGroups: [lull.dev], apiVersions: ["*"], resources: [gracefulpolicies, clustergracefulpolicies], operations: [CREATE, UPDATE, DELETE], scope: "*"}

  - name: ping.lull.dev
    {{- include "lull.service" . | nindent 4 }}
        # Its answer tells nothing, so it needs no secret.
        path: /ping
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [lull.dev], apiVersions: ["*"], resources: [gracefulpolicies], operations: [CREATE], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: lull.dev/ping, operator: Exists}

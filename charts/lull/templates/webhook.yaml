{{- $podAnnotated := "has(object.metadata.annotations) && 'lull.dev/policy' in object.metadata.annotations" -}}
{{- $pods := `[{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}]` -}}
# The API server applies these conditions itself, so what has not opted in never reaches Lull.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "lull.name" . }}
  labels: {{- include "lull.labels" . | nindent 4 }}
  annotations:
    lull.dev/settings: {{ include "lull.settings" . | quote }}
    lull.dev/missing-policy: {{ .Values.webhook.missingPolicy | quote }}
    {{- if .Values.certificate.certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ printf "%s/%s" .Release.Namespace (include "lull.name" .) | quote }}
    {{- end }}
webhooks:
  - name: pod.lull.dev
    {{- include "lull.webhook" (list . "/pods") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    rules: {{ $pods }}
    matchConditions:
      - name: names-a-policy
        expression: "{{ $podAnnotated }} && object.metadata.annotations['lull.dev/policy'] != 'none'"

  - name: namespace.lull.dev
    {{- include "lull.webhook" (list . "/pods") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    rules: {{ $pods }}
    namespaceSelector:
      matchExpressions:
        - {key: lull.dev/policy, operator: Exists}
        - {key: lull.dev/policy, operator: NotIn, values: [none]}
        # The network and DNS that the operator needs must never wait for the operator.
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
    matchConditions:
      - name: leaves-it-to-its-namespace
        expression: "!({{ $podAnnotated }})"

  - name: workload.lull.dev
    {{- include "lull.webhook" (list . "/workloads") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: names-a-policy-or-has-a-copy
        expression: >-
          {{ $podAnnotated }} ||
          has(object.spec.template.metadata.annotations) && object.spec.template.metadata.annotations.exists(key,
            key == 'lull.dev/policy-copied' ||
            key == 'lull.dev/policy' && object.spec.template.metadata.annotations[key] != 'none')

  - name: policy.lull.dev
    {{- include "lull.webhook" (list . "/policies") | nindent 4 }}
    failurePolicy: Ignore
    rules:
      - {apiGroups: [lull.dev], apiVersions: ["*"], resources: [gracefulpolicies], operations: [CREATE, UPDATE], scope: Namespaced}

  - name: ping.lull.dev
    {{- include "lull.webhook" (list . "/ping") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [lull.dev], apiVersions: ["*"], resources: [gracefulpolicies], operations: [CREATE], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: lull.dev/ping, operator: Exists}

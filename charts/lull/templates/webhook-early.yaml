{{- with $name := include "lull.earlyName" . }}
# This runs before a mesh's webhook. The main one sees every pod again, and so makes up for any that this misses.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "lull.webhookLabels" $ | nindent 4 }}
  annotations: {{ include "lull.webhookAnnotations" (list $ dict) }}
webhooks:
  - name: pod.lull.dev
    {{- include "lull.client" (list $ $name "pod.lull.dev" "/pods/early") | nindent 4 }}
    timeoutSeconds: 3
    failurePolicy: Ignore
    {{- include "lull.annotatedPods" $ | nindent 4 }}

  - name: namespace.lull.dev
    {{- include "lull.client" (list $ $name "namespace.lull.dev" "/pods/early") | nindent 4 }}
    timeoutSeconds: 3
    failurePolicy: Ignore
    {{- include "lull.podsOfLabelledNamespaces" $name | nindent 4 }}
{{- end }}

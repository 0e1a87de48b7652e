{{- $settings := dict "lull.dev/settings" (include "lull.settings" .) "lull.dev/missing-policy" .Values.webhook.missingPolicy "lull.dev/allowances" (include "lull.allowances" .) -}}
# The API server applies these conditions itself, so what has not opted in reaches Lull only through ports.lull.dev.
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

  # This only warns. A rollback may take Lull's annotation away with the port's name, and a Service has none.
  - name: ports.lull.dev
    {{- include "lull.client" (list . (include "lull.name" .) "ports.lull.dev" "/ports") | nindent 4 }}
    timeoutSeconds: 2
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [UPDATE], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [UPDATE], scope: Namespaced}
      - {apiGroups: [argoproj.io], apiVersions: ["*"], resources: [rollouts], operations: [UPDATE], scope: Namespaced}
    matchConditions:
      - name: changes-a-target-port-or-drops-a-port-name
        expression: >-
          request.namespace != 'kube-system' && (request.kind.kind == 'Service' ?
          object.spec.?ports.orValue([]).map(port, port.?targetPort) != oldObject.spec.?ports.orValue([]).map(port, port.?targetPort) :
          oldObject.?spec.?template.?spec.?containers.orValue([]).exists(old, old.?ports.orValue([]).exists(named, has(named.name) &&
          !object.?spec.?template.?spec.?containers.orValue([]).exists(new, new.?ports.orValue([]).exists(port, port.?name == named.?name)))))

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

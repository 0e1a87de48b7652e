{{- /* An upgrade with --reuse-values may have neither. */ -}}
{{- $port := .Values.webhook.port | default 8443 | int -}}
{{- $metricsPort := .Values.operator.metricsPort | default 8080 | int -}}
{{- if eq $port $metricsPort }}{{ fail (printf "webhook.port and operator.metricsPort are both %d: change one" $port) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    {{- $isHelm3 := hasPrefix "v3." .Capabilities.HelmVersion.Version }}
    {{- if and $isHelm3 .Values.operator.hostNetwork (eq (int .Values.operator.replicas) 1) }}
    # Helm 3 doesn't wait for a lone replica that a rolling update allows to be unavailable.
    type: Recreate
    {{- else if .Values.operator.hostNetwork }}
    # A new replica may find its ports free on no node until an old one has gone.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels: {{- include "lull.selector" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := merge (include "lull.selector" . | fromYaml) (include "lull.labels" . | fromYaml) }}
      {{- include "lull.podMetadata" (list . $labels) | nindent 6 }}
    spec:
      {{- if .Values.operator.hostNetwork }}
      hostNetwork: true
      {{- end }}
      serviceAccountName: {{ include "lull.name" . }}
      {{- include "lull.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "lull.selector" $ | nindent 14 }}
        {{- end }}
      {{- if dig "checkImage" true .Values.agent }}
      # A replica whose agent can't be pulled or run, or is older than itself, never serves, and so gives it to no pod.
      initContainers:
        - name: check-agent
          image: {{ include "lull.agentImage" . | quote }}
          {{- include "lull.containerButImage" . | nindent 10 }}
          command: [/lull-agent, require-version, {{ .Chart.AppVersion | quote }}]
      {{- end }}
      containers:
        - name: operator
          {{- include "lull.container" . | nindent 10 }}
          args:
            - run
            - --name={{ include "lull.name" . }}
            - {{ printf "--settings=%s" (include "lull.settings" .) | quote }}
            {{- with include "lull.earlyName" . }}
            - --early-configuration={{ . }}
            {{- end }}
            - --port={{ $port }}
            - --metrics-port={{ $metricsPort }}
            - --missing-policy={{ .Values.webhook.missingPolicy }}
            - {{ printf "--allowances=%s" (include "lull.allowances" .) | quote }}
            - --certificate-lifetime={{ .Values.certificate.lifetime }}
            {{- if .Values.certificate.certManager.enabled }}
            - --external-secret={{ include "lull.secret" . }}
            {{- end }}
          env:
            - {name: LULL_POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
            - {{ include "lull.logLevel" . }}
          ports:
            - {name: webhook, containerPort: {{ $port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: webhook, scheme: HTTPS}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lull.selector" . | nindent 4 }}
    {{- include "lull.labels" . | nindent 4 }}
spec:
  selector: {{- include "lull.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if gt (int .Values.operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lull.selector" . | nindent 6 }}
{{- end }}

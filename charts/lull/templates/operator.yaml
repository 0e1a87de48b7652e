apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "lull.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lull.selector" . | nindent 8 }}
        {{- include "lull.labels" . | nindent 8 }}
      annotations:
        # The operator's pods must never need the operator.
        lull.dev/policy: none
    spec:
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
      containers:
        - name: operator
          {{- include "lull.container" . | nindent 10 }}
          args:
            - run
            - --name={{ include "lull.name" . }}
            - {{ printf "--settings=%s" (include "lull.settings" .) | quote }}
            - --missing-policy={{ .Values.webhook.missingPolicy }}
            - --certificate-lifetime={{ .Values.certificate.lifetime }}
            {{- if .Values.certificate.certManager.enabled }}
            - --external-secret={{ include "lull.secret" . }}
            {{- end }}
          env:
            - {name: LULL_POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
            - {{ include "lull.logLevel" . }}
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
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

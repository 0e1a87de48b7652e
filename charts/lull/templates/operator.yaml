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
      containers:
        - name: operator
          {{- include "lull.container" . | nindent 10 }}
          args:
            - run
            - --name={{ include "lull.name" . }}
            - {{ printf "--agent-image=%s" (include "lull.image" (list . "lull-agent")) | quote }}
            - --agent-pull-policy={{ .Values.image.pullPolicy }}
            - --missing-policy={{ .Values.webhook.missingPolicy }}
          ports:
            - {name: webhook, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  selector: {{- include "lull.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# The operator puts its certificate here. Made by the chart, so that the operator needs no right
# to create Secrets and an uninstall removes it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lull.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}

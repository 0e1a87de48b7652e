# The operator puts the key here with which it signs briefs. Running pods know its public half, so keep it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lull.name" . }}-brief
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}

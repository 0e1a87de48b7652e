{{- $name := include "lull.name" . -}}
{{- if not .Values.certificate.certManager.enabled }}
# The operator puts its certificate here. Made by the chart, so that the operator needs no right
# to create Secrets and an uninstall removes it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
{{- else }}
{{- $issuer := .Values.certificate.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" $name }}
# A CA that outlives the certificates, so that renewing one leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: Lull webhook CA
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec: {ca: {secretName: {{ $name }}-ca}}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  dnsNames: [{{ printf "%s.%s.svc" $name .Release.Namespace | quote }}]
  duration: {{ .Values.certificate.lifetime }}
  secretName: {{ include "lull.secret" . }}
  issuerRef: {{ toJson $issuer }}
{{- end }}

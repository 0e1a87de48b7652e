{{- include "app" . }}

{{- $name := include "lull.name" . -}}
{{- $patch := ternary "" ", patch" .Values.certificate.certManager.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "lull.labels" . | nindent 4 }}
rules:
  # Admission.
  - {apiGroups: [lull.dev], resources: [gracefulpolicies, clustergracefulpolicies], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  {{- if .Values.agent.redirect }}
  # Whether a pod may have the redirect's container. admission-policies.yaml narrows this right to dry runs.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  {{- end }}
  # Whether a pod is irreplaceable.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  # The gate, briefs, drain reports, what the webhook missed, and whether policies fit.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # admission-policies.yaml narrows this right.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [lull.dev], resources: [gracefulpolicies/status, clustergracefulpolicies/status, lagrecords/status], verbs: [patch]}
  - {apiGroups: [lull.dev], resources: [lagrecords], verbs: [get, list, watch, create, patch]}
  # Which workload a pod belongs to, and which custom kinds are workloads.
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [lull-workload-reader], verbs: [list, watch]}
  # Services that go round a proxy, and NetworkPolicies that shut it out.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # The caBundle, the secret paths, and the rules for custom workloads.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: {{ toJson (compact (list $name (include "lull.earlyName" .))) }}
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "lull.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "lull.secret" . }}], verbs: [get, list, watch{{ $patch }}]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-brief], verbs: [get, list, watch, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lull.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
# Whoever may {{ $role }} a namespace's workloads may {{ $role }} its policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lull-policy-{{ $role }}
  labels:
    {{- include "lull.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [lull.dev], resources: [gracefulpolicies], verbs: [{{ $verbs }}]}
  {{- if eq $role "view" }}
  - {apiGroups: [lull.dev], resources: [lagrecords], verbs: [{{ $verbs }}]}
  {{- else }}
  # Deleting its record makes a workload forget.
  - {apiGroups: [lull.dev], resources: [lagrecords], verbs: [delete]}
  {{- end }}
{{- end }}
---
# A namespace's role reaches nothing of the cluster's, yet kubectl lull needs these policies to say what a pod gets.
# It is bound to nobody. To bind it:
#   kubectl create clusterrolebinding NAME --clusterrole=lull-cluster-policy-view --group=YOUR-GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lull-cluster-policy-view
  labels: {{- include "lull.labels" . | nindent 4 }}
rules:
  - {apiGroups: [lull.dev], resources: [clustergracefulpolicies], verbs: [get, list, watch]}

# Any kind that the operator may list and watch through this role is a workload, as a Deployment is.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lull-workload-reader
  labels: {{- include "lull.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {lull.dev/aggregate-to-workload-reader: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lull-workload-reader
  labels: {{- include "lull.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lull-workload-reader}
subjects:
  - {kind: ServiceAccount, name: {{ include "lull.name" . }}, namespace: {{ .Release.Namespace | quote }}}
---
# To grant the reading of another kind, apply a ClusterRole like this one, with the same last label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lull-reads-argo-rollouts
  labels:
    {{- include "lull.labels" . | nindent 4 }}
    lull.dev/aggregate-to-workload-reader: "true"
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}

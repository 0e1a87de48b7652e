# Any kind that the operator may list and watch through this role is a workload, as a Deployment is. To add one, apply:
#
#   apiVersion: rbac.authorization.k8s.io/v1
#   kind: ClusterRole
#   metadata:
#     name: lull-reads-clonesets
#     labels: {lull.dev/aggregate-to-workload-reader: "true"}
#   rules: [{apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [list, watch]}]
#
# No role of the chart's may have that label. An uninstall would delete both at once, and Kubernetes would create this
# one again as it updates its rules.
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

{{- $name := include "lull.name" . -}}
# A patch of pods/status can change a pod's labels, annotations and addresses too. The operator needs none of that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-pods
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- include "lull.operatorsCalls" (list . "" "pods/status" "UPDATE") | nindent 2 }}
  variables:
    - {name: versions, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: metadata, expression: "variables.versions.map(pod, pod.metadata)"}
    - {name: annotations, expression: "variables.metadata.map(metadata, metadata.?annotations.orValue({}))"}
    - {name: status, expression: "variables.versions.map(pod, pod.status)"}
    - name: otherConditions
      expression: "variables.status.map(status, status.?conditions.orValue([]).filter(it, it.type != 'lull.dev/ready'))"
  validations:
    - expression: {{ include "lull.sameBut" (list "variables.metadata" "key in ['annotations', 'managedFields']") | quote }}
      message: Lull's operator may change nothing in a pod's metadata but Lull's own annotations
    # Users write those two.
    - expression: {{ include "lull.sameBut" (list "variables.annotations" "key.startsWith('lull.dev/') && !(key in ['lull.dev/policy', 'lull.dev/out-of-service'])") | quote }}
      message: Lull's operator may change no annotation of a pod but Lull's own
    - expression: {{ include "lull.sameBut" (list "variables.status" "key == 'conditions'") | quote }}
      message: Lull's operator may change nothing in a pod's status but the condition lull.dev/ready
    - expression: variables.otherConditions[0] == variables.otherConditions[1]
      message: Lull's operator may change no condition of a pod but lull.dev/ready
---
# The operator writes each webhook's caBundle and path. It must not turn a webhook on objects that have not opted in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-webhooks
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- include "lull.operatorsCalls" (list . "admissionregistration.k8s.io" "mutatingwebhookconfigurations" "UPDATE") | nindent 2 }}
  variables:
    - {name: metadata, expression: "[dyn(oldObject).metadata, dyn(object).metadata]"}
    # Each webhook as it was, with what it is to be.
    - name: pairs
      expression: "dyn(oldObject).webhooks.map(old, [old] + dyn(object).webhooks.filter(new, new.name == old.name))"
  validations:
    - expression: >-
        {{ include "lull.sameBut" (list "variables.metadata" "key in ['managedFields', 'generation']") }} &&
        size(object.webhooks) == size(oldObject.webhooks) &&
        variables.pairs.all(pair, size(pair) == 2 &&
          {{ include "lull.sameBut" (list "pair" "key == 'clientConfig' || key == 'rules' && either.name == 'custom-workload.lull.dev'") }} &&
          {{ include "lull.sameBut" (list "pair.map(webhook, webhook.clientConfig.service)" "key == 'path'") }})
      message: Lull's operator may change only a webhook's caBundle and path, and the rules for custom workloads
---
# With agent.redirect the operator may create pods, but only as dry runs. This is here in any case, so that it is in force
# before an upgrade grants that right.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-dry-runs
  labels: {{- include "lull.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- include "lull.operatorsCalls" (list . "" "pods" "CREATE") | nindent 2 }}
  validations:
    - expression: request.?dryRun.orValue(false)
      message: Lull's operator may create a pod only as a dry run
{{- range list "pods" "webhooks" "dry-runs" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "lull.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ . }}
  validationActions: [Deny]
{{- end }}

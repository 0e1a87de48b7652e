# An Argo Rollout.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout, annotations: {lull.dev/policy: default}}
spec:
  replicas: 5
  strategy: {canary: {steps: [{setWeight: 20}, {pause: {duration: 10m}}]}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers:
        - name: checkout
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: v1
kind: Service
metadata: {name: checkout}
spec: {selector: {app: checkout}, ports: [{port: 80, targetPort: http}]}

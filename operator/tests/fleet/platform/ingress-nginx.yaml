# An ingress controller with a hook of its own and a long grace period.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: ingress-nginx}}
    spec:
      terminationGracePeriodSeconds: 300
      containers:
        - name: controller
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {httpGet: {path: /healthz, port: 10254}}
          lifecycle: {preStop: {exec: {command: [/wait-shutdown]}}}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx}
spec: {selector: {app: ingress-nginx}, ports: [{port: 80, targetPort: http}], type: LoadBalancer}

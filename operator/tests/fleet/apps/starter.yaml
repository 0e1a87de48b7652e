# What `helm create` writes: one container, one port and two probes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: starter}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: starter}}
    spec:
      containers:
        - name: starter
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
          livenessProbe: {httpGet: {path: /, port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: starter}
spec: {selector: {app: starter}, ports: [{port: 80, targetPort: http}]}

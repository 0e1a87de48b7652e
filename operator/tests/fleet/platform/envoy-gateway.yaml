# Envoy, whose hook waits for a helper that drains it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: envoy}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: envoy}}
    spec:
      terminationGracePeriodSeconds: 360
      containers:
        - name: envoy
          ports: [{name: http, containerPort: 10080}]
          readinessProbe: {httpGet: {path: /ready, port: 19003}}
          lifecycle: {preStop: {httpGet: {path: /shutdown/ready, port: 19002}}}
        - name: shutdown-manager
          readinessProbe: {httpGet: {path: /healthz, port: 19002}}
          lifecycle: {preStop: {exec: {command: [envoy-gateway, envoy, shutdown]}}}
---
apiVersion: v1
kind: Service
metadata: {name: envoy}
spec: {selector: {app: envoy}, ports: [{port: 80, targetPort: http}]}

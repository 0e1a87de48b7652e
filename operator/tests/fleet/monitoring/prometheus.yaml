# Prometheus, with its reloader first.
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus-server}
spec:
  replicas: 1
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: prometheus-server}}
    spec:
      terminationGracePeriodSeconds: 300
      containers:
        - name: configmap-reload
          ports: [{name: metrics, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: metrics}}
        - name: prometheus-server
          ports: [{name: http, containerPort: 9090}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus-server}
spec: {selector: {app: prometheus-server}, ports: [{port: 80, targetPort: http}]}

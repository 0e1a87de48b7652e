# Grafana, after the two sidecars that load its dashboards and data sources.
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: grafana}}
    spec:
      containers:
        - name: dashboards
        - name: datasources
        - name: grafana
          ports: [{name: grafana, containerPort: 3000}]
          readinessProbe: {httpGet: {path: /ready, port: grafana}}
---
apiVersion: v1
kind: Service
metadata: {name: grafana}
spec: {selector: {app: grafana}, ports: [{port: 80, targetPort: grafana}]}

# An app behind an authenticating proxy, which comes first.
apiVersion: apps/v1
kind: Deployment
metadata: {name: admin}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: admin}}
    spec:
      containers:
        - name: oauth2-proxy
          ports: [{name: proxy, containerPort: 4180}]
          readinessProbe: {httpGet: {path: /ready, port: proxy}}
        - name: admin
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: admin}
spec: {selector: {app: admin}, ports: [{port: 80, targetPort: proxy}]}

# A webhook that is served over TLS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cert-manager-webhook}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: cert-manager-webhook}}
    spec:
      containers:
        - name: webhook
          ports: [{name: https, containerPort: 10250}]
          readinessProbe: {httpGet: {path: /healthz, port: 6080}}
---
apiVersion: v1
kind: Service
metadata: {name: cert-manager-webhook}
spec: {selector: {app: cert-manager-webhook}, ports: [{port: 443, targetPort: https}]}

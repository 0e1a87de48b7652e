# An API whose database proxy is a native sidecar with a hook that makes it quit.
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: billing}}
    spec:
      initContainers:
        - name: sql-proxy
          restartPolicy: Always
          lifecycle: {preStop: {httpGet: {path: /quitquitquit, port: 9091}}}
      containers:
        - name: api
          ports: [{name: http, containerPort: 8000}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: billing}
spec: {selector: {app: billing}, ports: [{port: 80, targetPort: http}]}

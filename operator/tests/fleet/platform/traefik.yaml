# An ingress controller on a host port of every node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: traefik}
spec:
  template:
    metadata: {labels: {app: traefik}}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: traefik
          readinessProbe: {httpGet: {path: /ping, port: 8080}}
          ports: [{name: web, containerPort: 8000, hostPort: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: traefik}
spec: {selector: {app: traefik}, ports: [{port: 80, targetPort: web}], internalTrafficPolicy: Local}

# A lone Redis with an exporter.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis-master}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: redis-master}}
    spec:
      containers:
        - name: redis
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe: {exec: {command: [redis-cli, ping]}}
        - name: metrics
          ports: [{name: metrics, containerPort: 9121}]
---
apiVersion: v1
kind: Service
metadata: {name: redis-master}
spec: {selector: {app: redis-master}, ports: [{port: 6379, targetPort: redis}]}

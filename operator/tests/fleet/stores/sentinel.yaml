# Redis with Sentinel, whose hooks hand over the leadership.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis-node}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: redis-node}}
    spec:
      containers:
        - name: redis
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe: {exec: {command: [redis-cli, ping]}}
          lifecycle: {preStop: {exec: {command: [/scripts/wait-for-failover]}}}
        - name: sentinel
          ports: [{name: sentinel, containerPort: 26379}]
          readinessProbe: {tcpSocket: {port: sentinel}}
          lifecycle: {preStop: {exec: {command: [/scripts/fail-over]}}}
---
apiVersion: v1
kind: Service
metadata: {name: redis-node}
spec: {selector: {app: redis-node}, ports: [{port: 6379, targetPort: redis}]}
---
apiVersion: v1
kind: Service
metadata: {name: redis-headless}
spec: {selector: {app: redis-node}, ports: [{port: 6379, targetPort: redis}], clusterIP: None, publishNotReadyAddresses: true}

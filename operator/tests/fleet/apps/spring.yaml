# A Spring Boot service with a sleep, and its probes on a management port.
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: orders}}
    spec:
      terminationGracePeriodSeconds: 45
      containers:
        - name: orders
          ports: [{name: http, containerPort: 8080}, {name: management, containerPort: 8081}]
          startupProbe: {httpGet: {path: /actuator/health/liveness, port: management}, failureThreshold: 30}
          readinessProbe: {httpGet: {path: /actuator/health/readiness, port: management}}
          lifecycle: {preStop: {exec: {command: [sh, -c, sleep 10]}}}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{port: 80, targetPort: http}]}

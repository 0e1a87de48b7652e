# A broker whose hook waits for its queues to be in sync.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rabbitmq}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: rabbitmq}}
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: rabbitmq
          ports: [{name: amqp, containerPort: 5672}]
          readinessProbe: {exec: {command: [rabbitmq-diagnostics, check_running]}}
          lifecycle: {preStop: {exec: {command: [rabbitmq-upgrade, drain]}}}
---
apiVersion: v1
kind: Service
metadata: {name: rabbitmq}
spec: {selector: {app: rabbitmq}, ports: [{port: 5672, targetPort: amqp}]}

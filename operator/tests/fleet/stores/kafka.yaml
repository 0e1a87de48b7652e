# Brokers that find each other through a headless Service.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kafka}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  template:
    metadata: {labels: {app: kafka}}
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: kafka
          ports: [{name: client, containerPort: 9092}]
          readinessProbe: {tcpSocket: {port: client}}
---
apiVersion: v1
kind: Service
metadata: {name: kafka-headless}
spec: {selector: {app: kafka}, ports: [{port: 9092, targetPort: client}], clusterIP: None, publishNotReadyAddresses: true}

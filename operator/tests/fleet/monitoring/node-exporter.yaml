# An exporter on each node's own network.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-exporter}
spec:
  template:
    metadata: {labels: {app: node-exporter}}
    spec:
      hostNetwork: true
      hostPID: true
      containers:
        - name: node-exporter
          ports: [{name: metrics, containerPort: 9100}]
          readinessProbe: {httpGet: {path: /ready, port: metrics}}
---
apiVersion: v1
kind: Service
metadata: {name: node-exporter}
spec: {selector: {app: node-exporter}, ports: [{port: 9100, targetPort: metrics}]}

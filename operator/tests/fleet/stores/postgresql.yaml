# PostgreSQL, with a Service that selects only the primary.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgresql}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: postgresql}}
    spec:
      containers:
        - name: postgresql
          ports: [{name: postgresql, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready]}}
---
apiVersion: v1
kind: Service
metadata: {name: postgresql}
spec: {selector: {app: postgresql, role: primary}, ports: [{port: 5432}]}

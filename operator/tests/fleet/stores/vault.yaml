# Vault, whose client Service has unready pods too, so that they can be unsealed.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vault}
spec:
  replicas: 3
  updateStrategy: {type: OnDelete}
  template:
    metadata: {labels: {app: vault}}
    spec:
      terminationGracePeriodSeconds: 10
      containers:
        - name: vault
          ports: [{name: http, containerPort: 8200}]
          readinessProbe: {exec: {command: [vault, status]}}
          lifecycle: {preStop: {exec: {command: [sh, -c, "sleep 5 && kill -TERM $(pidof vault)"]}}}
---
apiVersion: v1
kind: Service
metadata: {name: vault}
spec: {selector: {app: vault}, ports: [{port: 8200, targetPort: http}], publishNotReadyAddresses: true}

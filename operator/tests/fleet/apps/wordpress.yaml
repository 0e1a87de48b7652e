# One replica on a volume that only one node can mount.
apiVersion: apps/v1
kind: Deployment
metadata: {name: wordpress}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: wordpress}}
    spec:
      containers:
        - name: wordpress
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
      volumes: [{name: data, persistentVolumeClaim: {claimName: wordpress}}]
---
apiVersion: v1
kind: Service
metadata: {name: wordpress}
spec: {selector: {app: wordpress}, ports: [{port: 80, targetPort: http}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: wordpress}
spec: {accessModes: [ReadWriteOnce]}

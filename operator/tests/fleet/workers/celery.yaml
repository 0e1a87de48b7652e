# A queue worker with no port and a long grace period.
apiVersion: apps/v1
kind: Deployment
metadata: {name: celery}
spec:
  replicas: 4
  template:
    metadata: {labels: {app: celery}}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: worker
          livenessProbe: {exec: {command: [celery, inspect, ping]}}

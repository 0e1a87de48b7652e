# Pods that only keep room free, and go at once.
apiVersion: apps/v1
kind: Deployment
metadata: {name: overprovisioning}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: overprovisioning}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: pause

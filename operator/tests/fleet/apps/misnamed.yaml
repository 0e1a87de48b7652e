# A Deployment that names a policy that nobody has written.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, annotations: {lull.dev/policy: serach}}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
        - name: search
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}}

# The tutorial's second app: on SIGTERM it finishes its requests, and closes each connection after its answer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations: {lull.dev/policy: default}
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: localhost/fixture:test
          args: [serve, --drains]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 1
          resources:
            requests: {cpu: 50m}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports:
    - {port: 80, targetPort: http}

# A web server with a policy of its own. Change the image to yours.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: web
spec:
  ignorePorts: [metrics] # scrapes are not traffic
  shutdown:
    timeout: 2m # the longest request
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    lull.dev/policy: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: localhost/fixture:test
          args: [serve, --port=8080, --port=9090]
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

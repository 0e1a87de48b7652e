# An app for Windows nodes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: legacy-iis}
spec:
  template:
    metadata: {labels: {app: legacy-iis}}
    spec:
      nodeSelector: {kubernetes.io/os: windows}
      containers:
        - name: iis
          ports: [{name: http, containerPort: 80}]

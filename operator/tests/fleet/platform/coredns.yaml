# A DNS server on UDP and TCP.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: coredns}}
    spec:
      containers:
        - name: coredns
          readinessProbe: {httpGet: {path: /ready, port: 8181}}
          ports: [{name: udp-53, containerPort: 53, protocol: UDP}, {name: tcp-53, containerPort: 53}]

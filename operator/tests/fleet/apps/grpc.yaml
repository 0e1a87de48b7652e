# A gRPC service that has asked for the proxy, behind a Service that names its port by number.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pricing, annotations: {lull.dev/policy: pricing}}
spec:
  replicas: 4
  template:
    metadata: {labels: {app: pricing}}
    spec:
      containers:
        - name: server
          ports: [{name: grpc, containerPort: 50051}]
          readinessProbe: {grpc: {port: 50051}}
          livenessProbe: {grpc: {port: 50051}}
---
apiVersion: v1
kind: Service
metadata: {name: pricing}
spec: {selector: {app: pricing}, ports: [{port: 50051, targetPort: 50051}]}
---
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata: {name: pricing}
spec: {proxy: [{port: grpc}]}

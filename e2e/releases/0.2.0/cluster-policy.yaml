apiVersion: lull.dev/v1alpha1
kind: ClusterGracefulPolicy
metadata:
  name: shared
spec:
  ignorePorts: [metrics]
  monitors: Traffic
  shutdown:
    timeout: 75s

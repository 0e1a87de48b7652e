apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: plain
spec: {}

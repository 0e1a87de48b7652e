# Every pod of a namespace with the label lull.dev/policy=fleet is watched, and none is held.
apiVersion: lull.dev/v1alpha1
kind: ClusterGracefulPolicy
metadata:
  name: fleet
spec:
  mode: Observe

# In its own namespace, this replaces the cluster's policy of the same name.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: fleet
spec:
  mode: Protect

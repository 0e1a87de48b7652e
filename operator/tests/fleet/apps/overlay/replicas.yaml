# A Kustomize patch.
apiVersion: apps/v1
kind: Deployment
metadata: {name: starter}
spec: {replicas: 3}

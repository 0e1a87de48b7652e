# The operator applies this on the server's side, as the field manager lull-operator. The UID is the Deployment's.
apiVersion: lull.dev/v1alpha1
kind: LagRecord
metadata:
  name: deployment.web
  ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      uid: 00000000-0000-0000-0000-000000000000
spec:
  workload: deployment/web
  lagsMs: [7984, 8103, 8012]

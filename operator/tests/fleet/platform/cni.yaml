# A node's network agent, which has opted out.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni-agent, annotations: {lull.dev/policy: none}}
spec:
  template:
    metadata: {labels: {app: cni-agent}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      containers:
        - name: agent

# A log shipper on each node's own network, with no port.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-shipper}
spec:
  template:
    metadata: {labels: {app: log-shipper}}
    spec:
      hostNetwork: true
      containers:
        - name: shipper

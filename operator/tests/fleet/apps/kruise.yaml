# OpenKruise's own StatefulSet.
apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata: {name: game}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: game}}
    spec:
      containers:
        - name: game
          ports: [{name: game, containerPort: 7777}]
          readinessProbe: {tcpSocket: {port: game}}

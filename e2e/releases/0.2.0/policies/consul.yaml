# An app in any language, listed with its node's Consul agent once its database answers.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: consul
spec:
  startup:
    stages:
      - name: middleware
        checks: [{tcpSocket: {host: db, port: 5432}}]
  registry:
    consul:
      address: http://$(HOST_IP):8500
      service: web
      port: http
      token: {name: consul, key: token}

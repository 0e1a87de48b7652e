# An app in any language, listed in Consul once its database answers. An entry belongs to the Consul agent that took it,
# so this names one server. With client agents on the nodes, write http://$(HOST_IP):8500.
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
      address: http://consul-server-0.consul-server.consul.svc:8500
      service: web
      port: http
      token: {name: consul, key: token}

# An app in any language that callers find in Nacos. Its share of their calls rises for two minutes.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: nacos
spec:
  registry:
    nacos:
      address: http://nacos.nacos:8848
      service: web
      group: shop
      username: {name: nacos, key: user}
      password: {name: nacos, key: password}
    ramp: 2m

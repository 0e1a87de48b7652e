# A Spring Cloud app that registers itself with Eureka. It must expose the health and
# serviceregistry endpoints.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: spring-boot
spec:
  presets: [spring-boot]
  startup:
    warmup:
      requests:
        - path: /search?q=a
        - {method: POST, path: /quotes, body: '{"item": 1}'}
      concurrency: 4
  registry:
    actuator: {}

# Keep-alive, gRPC and WebSocket clients are moved to other pods before this one goes. Unless the chart has
# agent.redirect, the Service must say `targetPort: http`, and not the number.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: proxy
spec:
  proxy:
    - port: http
      clientAddress: XForwardedFor
      ignorePaths: [/healthz, /debug/*]

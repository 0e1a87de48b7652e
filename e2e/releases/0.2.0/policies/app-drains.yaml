# An app that, on SIGTERM, finishes its requests and closes keep-alive connections itself. Lull
# waits only until new connections have stopped.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: app-drains
spec:
  shutdown:
    appDrains: true
    exitTimeout: 45s

# A web server with a policy of its own. Change the image to yours.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: web
spec:
  ignorePorts: [metrics] # scrapes are not traffic
  shutdown:
    timeout: 2m # the longest request

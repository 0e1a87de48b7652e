# A queue consumer behind `sh -c`, which SIGTERM never reaches. It is paused, finishes its jobs,
# and then gets the signal directly.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: worker
spec:
  ignorePorts: [metrics]
  shutdown:
    onStop: [{http: {port: metrics, path: /pause}}]
    until: [{metric: {port: metrics, name: jobs_running, atMost: 0}}]
    timeout: 10m
    beforeExit: [{signal: {name: SIGTERM, target: Children}}]

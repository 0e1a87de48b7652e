# Sets the fields that 0.2.0 added outside `registry`, each to a value other than its default.
# It leaves out `agent.image`, which the chart's default values don't allow.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: tuned
spec:
  agent: {logLevel: debug}
  ignoreCallers: [192.0.2.0/24, "2001:db8::1"]
  inPodCalls: Traffic
  mesh: Ignore
  monitors: Traffic
  startup:
    followProbes: false
    warmup:
      requests: [{path: /ready}]
      minRequests: 100
  shutdown:
    helpers: WithApp
    holdSidecars: [logs]
    pauses: Ignore
    subscriptions: Wait
    withoutSuccessor: Wait

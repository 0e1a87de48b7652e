apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: steps
spec:
  startup:
    stages: [{name: booted, checks: [{httpGet: {path: /live}}]}]
    onReady: [{exec: {command: [/lull-fixture, get, "8080", /note/ready]}}]
  shutdown:
    onStop: [{http: {method: GET, path: /note/stop}}]
    until: [{metric: {name: jobs, atMost: 0}}]
    beforeExit: [{exec: {command: [/lull-fixture, get, "8080", /note/exit]}}]

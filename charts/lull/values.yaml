image:
  # Where lull-operator and lull-agent are, such as registry.example.com/lull.
  # The default names the archives of `make images`, once they are imported into each node.
  registry: localhost
  # The tag of both images. Empty means the chart's appVersion.
  tag: ""
  # For the operator and for every injected agent.
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, for the operator's image. The agent's image is
  # pulled with the credentials of the pod that it joins.
  pullSecrets: []

webhook:
  # What becomes of a pod that opted in while the webhook can't be reached.
  # Ignore admits it unprotected, and an Event says so. Fail refuses it.
  failurePolicy: Ignore
  # What becomes of a pod that names a policy that is missing or can't be read.
  # Refuse holds it back until the policy is there. Admit lets it in unprotected.
  missingPolicy: Refuse
  # How long the API server waits for the webhook, in seconds.
  timeoutSeconds: 10

operator:
  # Every replica serves the webhook.
  replicas: 2
  # Of each replica.
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  # These four go into the operator's pods as they are.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

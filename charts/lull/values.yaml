image:
  # Where lull-operator and lull-agent are, such as registry.example.com/lull.
  # The default names the archives of `make images`, once they are imported into each node.
  registry: localhost
  # The tag of both images. Empty means the chart's appVersion.
  tag: ""
  # For the operator and for every injected agent.
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, for the operator's image.
  pullSecrets: []

agent:
  # The agent's whole image name. Empty means lull-agent, from image.registry with image.tag.
  # It must not be older than the operator.
  image: ""
  # Run that image in the operator's pods first, so that an upgrade fails before any other pod is given a bad one.
  # Turn it off if the release's namespace can't pull it.
  checkImage: true
  # The images that a policy's spec.agent.image may name. A final * matches any rest, as in example.com/lull-agent:*.
  allowedImages: []
  # Names of Secrets to add to each injected pod's imagePullSecrets. They must be in its namespace.
  pullSecrets: []
  # Let the proxy take a port by redirecting it inside the pod, so that no Service needs an edit. A proxied pod then has an
  # init container with NET_ADMIN wherever that is allowed, and the operator may make dry runs of pods to find out.
  redirect: false
  # Requests and limits, where a policy sets none. Empty means fitted to each pod.
  resources: {}

# Fills in what any policy and its presets leave unset, and is all of the policy `default`.
# It takes every field of a policy's spec except `agent.image`. Its `enabled: false` alone wins over every policy:
# that switches Lull off for all pods, running ones too.
policyDefaults: {}

# How much the operator and the chart's Jobs log: error, warn, info or debug.
# The agents have a level of their own: set policyDefaults.agent.logLevel.
logLevel: info

# Whether to render the Jobs that Helm runs after an install and after an uninstall. Auto renders them only where Helm
# talks to the cluster, since `helm template | kubectl apply` would run them at once. The others are Always and Never.
hooks: Auto

certificate:
  # Of the webhook's certificate. The operator renews it, with its CA, at half of this.
  lifetime: 8760h
  certManager:
    # Leave the certificate and the caBundle to cert-manager.
    enabled: false
    # An issuer that fills in ca.crt. Empty means a CA of the chart's own.
    issuerRef: {}

monitoring:
  # These two need the Prometheus Operator, which may select them by their labels.
  serviceMonitor: {enabled: false, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

webhook:
  # What becomes of a pod that opted in while the webhook can't be reached.
  # Ignore admits it unprotected, and an Event says so. Fail refuses it.
  failurePolicy: Ignore
  # What becomes of a pod that names a policy that is missing or can't be read.
  # Refuse holds it back until the policy is there. Admit lets it in unprotected.
  missingPolicy: Refuse
  # What becomes of a pod that its policy doesn't fit, as when it lacks a port that the policy names.
  # Trim gives it the parts that do fit, and an Event says what was left out. Refuse holds it back.
  unfitPolicy: Trim
  # How long the API server waits for the webhook, in seconds.
  timeoutSeconds: 10
  # Add the agent before other webhooks see a pod, so that a mesh takes the agent's probes over with the app's.
  early: true
  # The port on the operator's pods that the API server calls. A private GKE cluster lets it reach 10250.
  port: 8443
  # For the webhooks' configurations.
  annotations: {}

# Deployments, StatefulSets, DaemonSets and Argo Rollouts can be annotated. For another kind, grant the operator the right
# to list and watch it, in a ClusterRole with the label lull.dev/aggregate-to-workload-reader: "true".
# templates/workload-kinds.yaml has one to copy.

operator:
  # Every replica serves the webhook, and one runs the controllers.
  replicas: 2
  # Of each replica.
  resources:
    requests: {cpu: 100m, memory: 32Mi}
    limits: {memory: 256Mi}
  # Put the replicas on their nodes' network, for an API server that can't reach pods.
  # Each then needs a node of its own, where webhook.port and metricsPort are free.
  hostNetwork: false
  # The port of /metrics on the operator's pods. The Service's is always 8080.
  metricsPort: 8080
  # For the pods of the operator and of the chart's Jobs.
  podLabels: {}
  podAnnotations: {}
  # These four go into the operator's pods as they are.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

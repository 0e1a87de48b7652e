# Istio's own chart, on the images that e2e/scripts/app-images packs.
image: localhost/istiod:test
autoscaleEnabled: false
resources: {requests: {cpu: 100m, memory: 64Mi}}
# Stock Envoy lacks Istio's filters for telemetry, metadata exchange and ALPN.
telemetry: {enabled: false}
env:
  PILOT_ENABLE_METADATA_EXCHANGE: "false"
  PILOT_ENABLE_ALPN_FILTER: "false"
  # A retry would hide a loss.
  ENABLE_INBOUND_RETRY_POLICY: "false"
meshConfig:
  defaultHttpRetryPolicy: {attempts: 0}
  defaultConfig: {concurrency: 1}
global:
  imagePullPolicy: Never
  proxy:
    image: localhost/istio:test
    resources: {requests: {cpu: 20m, memory: 32Mi}}
  proxy_init: {image: localhost/istio:test}

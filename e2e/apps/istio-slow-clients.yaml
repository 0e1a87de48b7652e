# A draining Envoy gives up on a client that has read nothing for a second. Apply this in the app's namespace.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: slow-clients
spec:
  configPatches:
    - applyTo: NETWORK_FILTER
      match:
        context: SIDECAR_INBOUND
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager}
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            delayed_close_timeout: 60s

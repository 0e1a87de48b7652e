# Generated from crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clustergracefulpolicies.lull.dev
spec:
  group: lull.dev
  names:
    kind: ClusterGracefulPolicy
    plural: clustergracefulpolicies
    shortNames:
    - cgp
    singular: clustergracefulpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.pods.protected
      name: Protected
      type: integer
    - jsonPath: .status.pods.observed
      name: Observed
      type: integer
    - jsonPath: .status.pods.stale
      name: Stale
      type: integer
    - jsonPath: .status.pods.missed
      name: Missed
      type: integer
    - jsonPath: .status.lastDrain.outcome
      name: Last-Drain
      type: string
    - jsonPath: .status.lastDrain.time
      name: Drained
      type: date
    - jsonPath: .status.conditions[?(@.type=="Fits")].status
      name: Fits
      type: string
    - jsonPath: .status.conditions[?(@.type=="Routed")].status
      name: Routed
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A ClusterGracefulPolicy says how pods start and stop, in every namespace that
          has no GracefulPolicy of its name. A workload, a pod or a namespace names one with
          lull.dev/policy.
        properties:
          spec:
            description: |-
              How the pods that name this policy start and stop. An empty spec is valid and good. A change
              applies to pods that are created after it, but turning protection off reaches running pods too.
            nullable: true
            properties:
              agent:
                description: "The sidecar that Lull adds. Default: that of each field."
                nullable: true
                properties:
                  image:
                    description: |-
                      Another image of the agent, to try it on a few workloads. The chart's agent.allowedImages must
                      list it. Default: the chart's.
                    maxLength: 512
                    minLength: 1
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@-]*$
                    type: string
                  logLevel:
                    description: |-
                      How much the agent logs: error, warn, info or debug. At debug it says why a stop still waits,
                      and follows each proxied connection. Default: info.
                    enum:
                    - error
                    - warn
                    - info
                    - debug
                    type: string
                  port:
                    description: |-
                      The TCP port of the agent's /readyz, /livez, /status and /metrics, from 1024 to 65535.
                      Default: 5855, or the next free port if the pod declares that one.
                    format: uint16
                    maximum: 65535.0
                    minimum: 1024.0
                    type: integer
                  resources:
                    description: |-
                      The agent's requests and limits, used as written. Default: small values that keep the pod's
                      QoS class and fit the namespace's LimitRanges.
                    nullable: true
                    properties:
                      limits:
                        description: "The most that the agent may use, in Kubernetes quantities, such as memory: 64Mi. Default: none."
                        nullable: true
                        properties:
                          cpu:
                            description: "In cores or millicores, such as 10m. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: |-
                          What the agent reserves, in Kubernetes quantities, such as cpu: 10m and memory: 16Mi.
                          Default: none.
                        nullable: true
                        properties:
                          cpu:
                            description: "In cores or millicores, such as 10m. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                type: object
              container:
                description: |-
                  The name of the app's container. Its restart drains the pod; that of any other does not.
                  Default: the one in the annotation kubectl.kubernetes.io/default-container, else the first.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              enabled:
                description: |-
                  With false, new pods get nothing of Lull's, and running ones are not held when they stop.
                  Default: true.
                type: boolean
              history:
                description: |-
                  Whether a pod should Use what its workload's earlier stops have shown, or Ignore that and stop
                  as the first did. Stops are recorded either way. Default: Use.
                enum:
                - Use
                - Ignore
                type: string
              ignoreCallers:
                description: |-
                  Callers whose calls never prolong a wait, as IPv4 or IPv6 addresses or CIDRs. A request of
                  theirs that is in flight is still drained. Default: none.
                items:
                  maxLength: 49
                  pattern: ^[0-9A-Fa-f:.]+(/[0-9]{1,3})?$
                  type: string
                maxItems: 64
                type: array
              ignorePorts:
                description: |-
                  Ports whose connections are not traffic, such as that of a metrics endpoint, as names or
                  numbers. A name that a pod lacks is passed over. Default: none.
                items:
                  maxLength: 15
                  pattern: >-
                    ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: write a port as a number from 1 to 65535, or as the name of a container port
                    rule: type(self) in [string] || (self >= 1 && self <= 65535)
                maxItems: 64
                type: array
              inPodCalls:
                description: |-
                  Whether Lull should Recognise calls from inside the pod to a helper container's port, and
                  those of exec probes, and not wait for them, or count them as Traffic. Default: Recognise.
                enum:
                - Recognise
                - Traffic
                type: string
              mesh:
                description: |-
                  Whether Lull should Recognise a service mesh's pooled connections, its listeners and its
                  proxy's drain, or Ignore them. Probes get through the mesh either way. Default: Recognise.
                enum:
                - Recognise
                - Ignore
                type: string
              mode:
                description: |-
                  Whether Lull should Protect pods, or only Observe what their stops lose. An observed pod gets
                  the agent, and no hook, gate, step, proxy or longer grace period. Default: Protect.
                enum:
                - Protect
                - Observe
                type: string
              monitors:
                description: |-
                  Whether Lull should Recognise scrapers and health checks by their steady period and size, and
                  not wait for them, or count them as Traffic. Default: Recognise.
                enum:
                - Recognise
                - Traffic
                type: string
              ports:
                description: |-
                  The ports that carry traffic, as names or numbers. The pod is not ready until they all
                  listen, but for those that it declares only for UDP. Default: every port that the pod serves.
                items:
                  maxLength: 15
                  pattern: >-
                    ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: write a port as a number from 1 to 65535, or as the name of a container port
                    rule: type(self) in [string] || (self >= 1 && self <= 65535)
                maxItems: 64
                type: array
              presets:
                description: |-
                  Settings for a kind of app, which fill in what this policy leaves unset. Where two differ, the
                  first wins. Default: none.
                items:
                  enum:
                  - spring-boot
                  - nginx
                  - grpc
                  - celery
                  - aws-alb
                  - sofa-boot
                  - php-fpm
                  type: string
                maxItems: 8
                type: array
              proxy:
                description: |-
                  Ports whose traffic passes through the agent, which can then move keep-alive, gRPC and
                  WebSocket clients to other pods. It needs Kubernetes 1.33, or the chart's agent.redirect.
                  Default: none.
                items:
                  properties:
                    clientAddress:
                      description: |-
                        How the app hears the caller's address: XForwardedFor appends it to that header, and
                        ProxyProtocol begins each connection with a PROXY line (version 1). Default: it doesn't.
                      enum:
                      - XForwardedFor
                      - ProxyProtocol
                      type: string
                    ignorePaths:
                      description: |-
                        Paths whose requests are not traffic, such as health checks and scrapes. A final * matches
                        any rest. Default: none.
                      items:
                        maxLength: 256
                        pattern: ^/[^?#* ]*[*]?$
                        type: string
                      maxItems: 32
                      type: array
                    listenPort:
                      description: "The proxy's own TCP port, from 1024 to 65535. Default: the first free one above the agent's."
                      format: uint16
                      maximum: 65535.0
                      minimum: 1024.0
                      type: integer
                    port:
                      description: |-
                        A port that a container declares, as a name or a number. Unless it is redirected, it must have
                        a name, which the proxy takes over. Required.
                      maxLength: 15
                      pattern: >-
                        ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: write a port as a number from 1 to 65535, or as the name of a container port
                        rule: type(self) in [string] || (self >= 1 && self <= 65535)
                    protocol:
                      description: |-
                        Auto tells HTTP/1, cleartext HTTP/2 and anything else by a connection's first bytes. HTTP
                        refuses anything else, and TCP passes every connection through untouched. Default: Auto, or
                        HTTP with XForwardedFor.
                      enum:
                      - Auto
                      - HTTP
                      - TCP
                      type: string
                  required:
                  - port
                  type: object
                  x-kubernetes-validations:
                  - message: "XForwardedFor needs protocol HTTP: remove protocol, or use ProxyProtocol"
                    rule: "!has(self.clientAddress) || self.clientAddress != 'XForwardedFor' || !has(self.protocol) || self.protocol == 'HTTP'"
                  - message: "under protocol TCP no path is read: remove one of the two"
                    rule: "!has(self.ignorePaths) || !has(self.protocol) || self.protocol != 'TCP'"
                maxItems: 8
                type: array
              readinessGates:
                description: |-
                  The readiness gates to add to the pod. Lull sets lull.dev/ready; any outside lull.dev is for
                  its own controller to set. Write [] for none. Default: [lull.dev/ready].
                items:
                  maxLength: 316
                  pattern: >-
                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  type: string
                maxItems: 16
                type: array
              registry:
                description: |-
                  The service registry that callers find the pod in. The pod enters it last and leaves it
                  first. Default: none.
                nullable: true
                properties:
                  actuator:
                    description: |-
                      A Spring Cloud app registers itself, and the agent sets its status through the
                      serviceregistry endpoint. Required, or another kind.
                    nullable: true
                    properties:
                      consul:
                        description: |-
                          The Consul agent that the app registers with, and the service that it registers. The agent
                          then hides the entry in Consul itself, since the endpoint can't. Default: none.
                        nullable: true
                        properties:
                          address:
                            description: |-
                              For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
                              for eureka one such as http://eureka:8761/eureka,
                              for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
                              path in place of /services. Separate several servers with commas, except for consul.
                              $(HOST_IP) is the node's address. Required.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          metadata:
                            additionalProperties:
                              type: string
                            description: |-
                              Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
                              nacos. Default: none.
                            nullable: true
                            type: object
                          password:
                            description: "That user's password. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          port:
                            description: |-
                              The port to register, as a name or a number. Default: the first in spec.ports, else the
                              app's first.
                            maxLength: 15
                            pattern: >-
                              ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: write a port as a number from 1 to 65535, or as the name of a container port
                              rule: type(self) in [string] || (self >= 1 && self <= 65535)
                          service:
                            description: The name that callers look up. Required.
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$
                            type: string
                          tags:
                            description: "For consul, tags to register. Default: none."
                            items:
                              type: string
                            maxItems: 32
                            type: array
                          tls:
                            description: "Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots."
                            nullable: true
                            properties:
                              ca:
                                description: "The CA to trust, as PEM. Default: the public roots."
                                nullable: true
                                properties:
                                  key:
                                    description: A key of that Secret. Required.
                                    pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                    type: string
                                  name:
                                    description: A Secret in the pod's namespace. Required.
                                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              certificate:
                                description: "A client certificate, as PEM. Default: none."
                                nullable: true
                                properties:
                                  key:
                                    description: A key of that Secret. Required.
                                    pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                    type: string
                                  name:
                                    description: A Secret in the pod's namespace. Required.
                                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              key:
                                description: "That certificate's key, as PEM. Default: none."
                                nullable: true
                                properties:
                                  key:
                                    description: A key of that Secret. Required.
                                    pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                    type: string
                                  name:
                                    description: A Secret in the pod's namespace. Required.
                                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: write both certificate and key, or neither
                              rule: has(self.certificate) == has(self.key)
                          token:
                            description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          username:
                            description: |-
                              A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                              Default: none.
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - address
                        - service
                        type: object
                      password:
                        description: "That user's password. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      path:
                        description: "The endpoint's path. Default: /actuator/serviceregistry."
                        maxLength: 2048
                        type: string
                      port:
                        description: |-
                          The management port, as a name or a number. Default: the first in spec.ports, else the app's
                          first.
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                      scheme:
                        description: "HTTP or HTTPS. Default: HTTP."
                        enum:
                        - HTTP
                        - HTTPS
                        type: string
                      token:
                        description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      username:
                        description: |-
                          A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                          Default: none.
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                  callerLag:
                    description: |-
                      How long callers may go on using an entry that has gone. A duration with its unit (ms, s, m
                      or h). Default: 35s for consul, zookeeper and actuator.consul, 40s for nacos, 95s for eureka and
                      any other actuator, 5s for dubbo.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  consul:
                    description: The agent registers the pod with this Consul agent. Required, or another kind.
                    nullable: true
                    properties:
                      address:
                        description: |-
                          For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
                          for eureka one such as http://eureka:8761/eureka,
                          for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
                          path in place of /services. Separate several servers with commas, except for consul.
                          $(HOST_IP) is the node's address. Required.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      metadata:
                        additionalProperties:
                          type: string
                        description: |-
                          Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
                          nacos. Default: none.
                        nullable: true
                        type: object
                      password:
                        description: "That user's password. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      port:
                        description: |-
                          The port to register, as a name or a number. Default: the first in spec.ports, else the
                          app's first.
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                      service:
                        description: The name that callers look up. Required.
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$
                        type: string
                      tags:
                        description: "For consul, tags to register. Default: none."
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      tls:
                        description: "Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots."
                        nullable: true
                        properties:
                          ca:
                            description: "The CA to trust, as PEM. Default: the public roots."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          certificate:
                            description: "A client certificate, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          key:
                            description: "That certificate's key, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: write both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      token:
                        description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      username:
                        description: |-
                          A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                          Default: none.
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - address
                    - service
                    type: object
                  dubbo:
                    description: |-
                      A Dubbo provider registers itself, and the agent takes it online and offline through its
                      QoS port. Required, or another kind.
                    nullable: true
                    properties:
                      port:
                        description: "The QoS port, as a name or a number. Default: 22222."
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                    type: object
                  eureka:
                    description: The agent registers the pod with this Eureka server. Required, or another kind.
                    nullable: true
                    properties:
                      address:
                        description: |-
                          For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
                          for eureka one such as http://eureka:8761/eureka,
                          for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
                          path in place of /services. Separate several servers with commas, except for consul.
                          $(HOST_IP) is the node's address. Required.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      metadata:
                        additionalProperties:
                          type: string
                        description: |-
                          Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
                          nacos. Default: none.
                        nullable: true
                        type: object
                      password:
                        description: "That user's password. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      port:
                        description: |-
                          The port to register, as a name or a number. Default: the first in spec.ports, else the
                          app's first.
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                      service:
                        description: The name that callers look up. Required.
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$
                        type: string
                      tags:
                        description: "For consul, tags to register. Default: none."
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      tls:
                        description: "Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots."
                        nullable: true
                        properties:
                          ca:
                            description: "The CA to trust, as PEM. Default: the public roots."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          certificate:
                            description: "A client certificate, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          key:
                            description: "That certificate's key, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: write both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      token:
                        description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      username:
                        description: |-
                          A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                          Default: none.
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - address
                    - service
                    type: object
                  nacos:
                    description: The agent registers the pod with this Nacos server. Required, or another kind.
                    nullable: true
                    properties:
                      address:
                        description: |-
                          For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
                          for eureka one such as http://eureka:8761/eureka,
                          for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
                          path in place of /services. Separate several servers with commas, except for consul.
                          $(HOST_IP) is the node's address. Required.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      cluster:
                        description: "The instance's cluster. Default: DEFAULT."
                        pattern: ^[-A-Za-z0-9_]{1,64}$
                        type: string
                      group:
                        description: "The service's group. Default: DEFAULT_GROUP."
                        pattern: ^[-A-Za-z0-9_.:]{1,128}$
                        type: string
                      metadata:
                        additionalProperties:
                          type: string
                        description: |-
                          Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
                          nacos. Default: none.
                        nullable: true
                        type: object
                      namespace:
                        description: "The namespace's ID, which may differ from its name. Default: public."
                        pattern: ^[-A-Za-z0-9_]{0,128}$
                        type: string
                      password:
                        description: "That user's password. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      port:
                        description: |-
                          The port to register, as a name or a number. Default: the first in spec.ports, else the
                          app's first.
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                      service:
                        description: The name that callers look up. Required.
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$
                        type: string
                      tags:
                        description: "For consul, tags to register. Default: none."
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      tls:
                        description: "Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots."
                        nullable: true
                        properties:
                          ca:
                            description: "The CA to trust, as PEM. Default: the public roots."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          certificate:
                            description: "A client certificate, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          key:
                            description: "That certificate's key, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: write both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      token:
                        description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      username:
                        description: |-
                          A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                          Default: none.
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - address
                    - service
                    type: object
                  ramp:
                    description: |-
                      The time over which the weight of an entry that the agent owns rises from a hundredth to all
                      of it, after each start of the app. A duration with its unit (ms, s, m or h). Default: none.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  zookeeper:
                    description: >-
                      The agent registers the pod in ZooKeeper, in Curator's format. Required, or
                      another kind.
                    nullable: true
                    properties:
                      address:
                        description: |-
                          For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
                          for eureka one such as http://eureka:8761/eureka,
                          for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
                          path in place of /services. Separate several servers with commas, except for consul.
                          $(HOST_IP) is the node's address. Required.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      metadata:
                        additionalProperties:
                          type: string
                        description: |-
                          Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
                          nacos. Default: none.
                        nullable: true
                        type: object
                      password:
                        description: "That user's password. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      port:
                        description: |-
                          The port to register, as a name or a number. Default: the first in spec.ports, else the
                          app's first.
                        maxLength: 15
                        pattern: >-
                          ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a port as a number from 1 to 65535, or as the name of a container port
                          rule: type(self) in [string] || (self >= 1 && self <= 65535)
                      service:
                        description: The name that callers look up. Required.
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$
                        type: string
                      tags:
                        description: "For consul, tags to register. Default: none."
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      tls:
                        description: "Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots."
                        nullable: true
                        properties:
                          ca:
                            description: "The CA to trust, as PEM. Default: the public roots."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          certificate:
                            description: "A client certificate, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          key:
                            description: "That certificate's key, as PEM. Default: none."
                            nullable: true
                            properties:
                              key:
                                description: A key of that Secret. Required.
                                pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                type: string
                              name:
                                description: A Secret in the pod's namespace. Required.
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: write both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      token:
                        description: "A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none."
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      username:
                        description: |-
                          A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
                          Default: none.
                        nullable: true
                        properties:
                          key:
                            description: A key of that Secret. Required.
                            pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                            type: string
                          name:
                            description: A Secret in the pod's namespace. Required.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - address
                    - service
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "write exactly one of: consul, eureka, zookeeper, nacos, actuator, dubbo"
                  rule: "(has(self.consul) ? 1 : 0) + (has(self.eureka) ? 1 : 0) + (has(self.zookeeper) ? 1 : 0) + (has(self.nacos) ? 1 : 0) + (has(self.actuator) ? 1 : 0) + (has(self.dubbo) ? 1 : 0) == 1"
                - message: "consul: write both username and password, or neither"
                  rule: "!has(self.consul) || has(self.consul.username) == has(self.consul.password)"
                - message: "eureka: write both username and password, or neither"
                  rule: "!has(self.eureka) || has(self.eureka.username) == has(self.eureka.password)"
                - message: "zookeeper: write both username and password, or neither"
                  rule: "!has(self.zookeeper) || has(self.zookeeper.username) == has(self.zookeeper.password)"
                - message: "nacos: write both username and password, or neither"
                  rule: "!has(self.nacos) || has(self.nacos.username) == has(self.nacos.password)"
                - message: "actuator: write both username and password, or neither"
                  rule: "!has(self.actuator) || has(self.actuator.username) == has(self.actuator.password)"
                - message: "actuator.consul: write both username and password, or neither"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || has(self.actuator.consul.username) == has(self.actuator.consul.password)"
                - message: "consul: write a token or a username, not both"
                  rule: "!has(self.consul) || !(has(self.consul.token) && has(self.consul.username))"
                - message: "eureka: write a token or a username, not both"
                  rule: "!has(self.eureka) || !(has(self.eureka.token) && has(self.eureka.username))"
                - message: "zookeeper: write a token or a username, not both"
                  rule: "!has(self.zookeeper) || !(has(self.zookeeper.token) && has(self.zookeeper.username))"
                - message: "nacos: write a token or a username, not both"
                  rule: "!has(self.nacos) || !(has(self.nacos.token) && has(self.nacos.username))"
                - message: "actuator: write a token or a username, not both"
                  rule: "!has(self.actuator) || !(has(self.actuator.token) && has(self.actuator.username))"
                - message: "actuator.consul: write a token or a username, not both"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || !(has(self.actuator.consul.token) && has(self.actuator.consul.username))"
                - message: "consul: an address shows in the pod's spec: put credentials in username and password"
                  rule: "!has(self.consul) || !self.consul.address.contains('@')"
                - message: "eureka: an address shows in the pod's spec: put credentials in username and password"
                  rule: "!has(self.eureka) || !self.eureka.address.contains('@')"
                - message: "zookeeper: an address shows in the pod's spec: put credentials in username and password"
                  rule: "!has(self.zookeeper) || !self.zookeeper.address.contains('@')"
                - message: "nacos: an address shows in the pod's spec: put credentials in username and password"
                  rule: "!has(self.nacos) || !self.nacos.address.contains('@')"
                - message: "actuator.consul: an address shows in the pod's spec: put credentials in username and password"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || !self.actuator.consul.address.contains('@')"
                - message: "consul: write address as one URL, such as http://consul-server-0.consul-server:8500"
                  rule: "!has(self.consul) || self.consul.address.matches('^https?://[^, ]+$')"
                - message: "actuator.consul: write address as one URL, such as http://consul-server-0.consul-server:8500"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || self.actuator.consul.address.matches('^https?://[^, ]+$')"
                - message: "eureka: write address as URLs, such as http://eureka:8761/eureka"
                  rule: "!has(self.eureka) || self.eureka.address.matches('^https?://[^, ]+(, ?https?://[^, ]+)*$')"
                - message: "nacos: write address as URLs, such as http://nacos:8848"
                  rule: "!has(self.nacos) || self.nacos.address.matches('^https?://[^, ]+(, ?https?://[^, ]+)*$')"
                - message: "consul: with tls, the address must begin with https://"
                  rule: "!has(self.consul) || !has(self.consul.tls) || !self.consul.address.contains('http://')"
                - message: "eureka: with tls, the address must begin with https://"
                  rule: "!has(self.eureka) || !has(self.eureka.tls) || !self.eureka.address.contains('http://')"
                - message: "nacos: with tls, the address must begin with https://"
                  rule: "!has(self.nacos) || !has(self.nacos.tls) || !self.nacos.address.contains('http://')"
                - message: "actuator.consul: with tls, the address must begin with https://"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || !has(self.actuator.consul.tls) || !self.actuator.consul.address.contains('http://')"
                - message: "zookeeper: write address as host:port, such as zookeeper:2181"
                  rule: "!has(self.zookeeper) || self.zookeeper.address.matches('^[^/]+:[0-9]+(/[^/]+)*$')"
                - message: "zookeeper: write tls.ca"
                  rule: "!has(self.zookeeper) || !has(self.zookeeper.tls) || has(self.zookeeper.tls.ca)"
                - message: "zookeeper: write username and password in place of token"
                  rule: "!has(self.zookeeper) || !has(self.zookeeper.token)"
                - message: "eureka: only consul has tags: write metadata"
                  rule: "!has(self.eureka) || !has(self.eureka.tags)"
                - message: "zookeeper: only consul has tags: write metadata"
                  rule: "!has(self.zookeeper) || !has(self.zookeeper.tags)"
                - message: "nacos: only consul has tags: write metadata"
                  rule: "!has(self.nacos) || !has(self.nacos.tags)"
                - message: "actuator.consul: the app sets its own tags and metadata"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || !has(self.actuator.consul.tags) && !has(self.actuator.consul.metadata)"
                - message: "actuator: with consul the endpoint is not called: move its other fields under consul, or remove them"
                  rule: "!has(self.actuator) || !has(self.actuator.consul) || !(has(self.actuator.port) || has(self.actuator.path) || has(self.actuator.scheme) || has(self.actuator.token) || has(self.actuator.username))"
                - message: "nacos: a ramp ends at Nacos's own weight of 1, so remove metadata.weight"
                  rule: "!has(self.nacos) || !has(self.ramp) || !has(self.nacos.metadata) || !('weight' in self.nacos.metadata)"
                - message: "actuator: the app owns this entry and its weight, so remove ramp"
                  rule: "!has(self.actuator) || !has(self.ramp)"
                - message: "dubbo: the app owns this entry and its weight, so remove ramp"
                  rule: "!has(self.dubbo) || !has(self.ramp)"
                - message: "consul: with ramp, write metadata.weight as a whole number from 10 to 9999"
                  rule: "!has(self.consul) || !has(self.ramp) || !has(self.consul.metadata) || !('weight' in self.consul.metadata) || self.consul.metadata['weight'].matches('^[1-9][0-9]{1,3}$')"
                - message: "eureka: with ramp, write metadata.weight as a whole number from 10 to 9999"
                  rule: "!has(self.eureka) || !has(self.ramp) || !has(self.eureka.metadata) || !('weight' in self.eureka.metadata) || self.eureka.metadata['weight'].matches('^[1-9][0-9]{1,3}$')"
                - message: "zookeeper: with ramp, write metadata.weight as a whole number from 10 to 9999"
                  rule: "!has(self.zookeeper) || !has(self.ramp) || !has(self.zookeeper.metadata) || !('weight' in self.zookeeper.metadata) || self.zookeeper.metadata['weight'].matches('^[1-9][0-9]{1,3}$')"
              shutdown:
                description: |-
                  How a pod stops: it waits for traffic to stop arriving, then for work in flight, and only
                  then gets SIGTERM. Default: that of each field.
                nullable: true
                properties:
                  appDrains:
                    description: |-
                      Whether the app finishes its requests and sheds its connections on SIGTERM. If so, Lull
                      waits only for new connections to stop, unless a mesh's proxy pools them. Default: false.
                    type: boolean
                  beforeExit:
                    description: |-
                      Actions that run in order after the drain, just before SIGTERM. One that fails is reported,
                      and the stop goes on. Default: none.
                    items:
                      properties:
                        exec:
                          description: >-
                            A command in the app's container, which succeeds by exiting with 0. Required,
                            or another kind.
                          nullable: true
                          properties:
                            command:
                              description: The program and its arguments. No shell reads them. Required.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              minItems: 1
                              type: array
                          required:
                          - command
                          type: object
                        http:
                          description: >-
                            A request, which succeeds on a status from 200 to 399. Required, or another
                            kind.
                          nullable: true
                          properties:
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          type: object
                        signal:
                          description: A signal to processes in the app's container. Required, or another kind.
                          nullable: true
                          properties:
                            name:
                              description: The signal. Required.
                              enum:
                              - SIGHUP
                              - SIGINT
                              - SIGQUIT
                              - SIGKILL
                              - SIGUSR1
                              - SIGUSR2
                              - SIGTERM
                              - SIGTSTP
                              - SIGWINCH
                              type: string
                            process:
                              description: "In place of target, every process whose program has this name. Default: none."
                              maxLength: 255
                              minLength: 1
                              type: string
                            target:
                              description: "Main for the container's PID 1, or Children for that one's children. Default: Main."
                              enum:
                              - Main
                              - Children
                              type: string
                            wait:
                              description: "Whether the action lasts until those processes have exited. Default: false."
                              type: boolean
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: write target or process, not both
                            rule: "!(has(self.target) && has(self.process))"
                        timeout:
                          description: "The action's limit. A duration with its unit (ms, s, m or h). Default: 10s."
                          maxLength: 32
                          pattern: ^(\d+(\.\d+)?(ms?|s|h))+$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: "a duration needs its unit: write 30s for 30 seconds"
                            messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                            rule: "type(self) in [int] ? self < 0 : (true)"
                          - message: "a duration can't be negative: write 0s or more"
                            rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                          - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                            rule: "type(self) in [int] ? true : ((self.endsWith('s') || self.endsWith('m') || self.endsWith('h')))"
                          - message: "a duration can be at most 24h: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s"
                            rule: "type(self) in [int] ? true : (!(self.endsWith('s') || self.endsWith('m') || self.endsWith('h')) || duration(self) <= duration('24h'))"
                      type: object
                      x-kubernetes-validations:
                      - message: "write exactly one of: http, exec, signal"
                        rule: "(has(self.http) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.signal) ? 1 : 0) == 1"
                    maxItems: 8
                    type: array
                  deadline:
                    description: |-
                      A cap on the whole stop, as on spot nodes. maxWait and timeout shrink to fit, down to
                      minWait. A duration with its unit (ms, s, m or h). Default: no cap.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  existingHook:
                    description: |-
                      When the containers' own preStop hooks run: Before or After the drain. Default: once new
                      connections have stopped and ordinary requests are done, but a hook that only sleeps runs
                      beside the drain, and one that ends the app, such as nginx -s quit, after it.
                    enum:
                    - Before
                    - After
                    type: string
                  exitTimeout:
                    description: |-
                      The time left for the app after SIGTERM; never less than the pod's own grace period. A
                      duration with its unit (ms, s, m or h). Default: 30s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  helpers:
                    description: |-
                      When the other regular containers get SIGTERM: AfterApp, which is once the app has exited or
                      used up its exitTimeout, or WithApp. Default: AfterApp.
                    enum:
                    - AfterApp
                    - WithApp
                    type: string
                  holdSidecars:
                    description: |-
                      Native sidecars whose own preStop hook runs only once the app has exited, by name. A name
                      that a pod lacks is passed over. Default: none, so the kubelet runs such a hook at once.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                  keepServing:
                    description: |-
                      Whether a deleted pod stays serving for the kubelet until the wait ends, so that kube-proxy
                      can fall back to it when no other pod is ready. Default: true.
                    type: boolean
                  maxWait:
                    description: |-
                      The longest to wait for traffic to stop arriving. A duration with its unit (ms, s, m or h).
                      Default: 30s more than the registry's lag, or minWait if that is longer.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  minWait:
                    description: |-
                      The pod keeps serving at least this long. Equal to maxWait, it is a fixed delay. A duration
                      with its unit (ms, s, m or h). Default: 2s, or 5s with little traffic to judge by, or the
                      registry's lag; or maxWait if that is shorter.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  onStop:
                    description: |-
                      Actions that run in order when a stop begins, after the pod has left its registry. One that
                      fails is reported, and the stop goes on. Default: none.
                    items:
                      properties:
                        exec:
                          description: >-
                            A command in the app's container, which succeeds by exiting with 0. Required,
                            or another kind.
                          nullable: true
                          properties:
                            command:
                              description: The program and its arguments. No shell reads them. Required.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              minItems: 1
                              type: array
                          required:
                          - command
                          type: object
                        http:
                          description: >-
                            A request, which succeeds on a status from 200 to 399. Required, or another
                            kind.
                          nullable: true
                          properties:
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          type: object
                        signal:
                          description: A signal to processes in the app's container. Required, or another kind.
                          nullable: true
                          properties:
                            name:
                              description: The signal. Required.
                              enum:
                              - SIGHUP
                              - SIGINT
                              - SIGQUIT
                              - SIGKILL
                              - SIGUSR1
                              - SIGUSR2
                              - SIGTERM
                              - SIGTSTP
                              - SIGWINCH
                              type: string
                            process:
                              description: "In place of target, every process whose program has this name. Default: none."
                              maxLength: 255
                              minLength: 1
                              type: string
                            target:
                              description: "Main for the container's PID 1, or Children for that one's children. Default: Main."
                              enum:
                              - Main
                              - Children
                              type: string
                            wait:
                              description: "Whether the action lasts until those processes have exited. Default: false."
                              type: boolean
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: write target or process, not both
                            rule: "!(has(self.target) && has(self.process))"
                        timeout:
                          description: "The action's limit. A duration with its unit (ms, s, m or h). Default: 10s."
                          maxLength: 32
                          pattern: ^(\d+(\.\d+)?(ms?|s|h))+$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: "a duration needs its unit: write 30s for 30 seconds"
                            messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                            rule: "type(self) in [int] ? self < 0 : (true)"
                          - message: "a duration can't be negative: write 0s or more"
                            rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                          - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                            rule: "type(self) in [int] ? true : ((self.endsWith('s') || self.endsWith('m') || self.endsWith('h')))"
                          - message: "a duration can be at most 24h: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s"
                            rule: "type(self) in [int] ? true : (!(self.endsWith('s') || self.endsWith('m') || self.endsWith('h')) || duration(self) <= duration('24h'))"
                      type: object
                      x-kubernetes-validations:
                      - message: "write exactly one of: http, exec, signal"
                        rule: "(has(self.http) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.signal) ? 1 : 0) == 1"
                    maxItems: 8
                    type: array
                  pauses:
                    description: |-
                      Whether to Learn how long the app pauses inside a response, and wait that long for a quiet
                      connection, or to Ignore such pauses. Default: Learn.
                    enum:
                    - Learn
                    - Ignore
                    type: string
                  subscriptions:
                    description: |-
                      What a drain does with streams that the app is never seen to end, such as event streams:
                      HandOver to the app's or the proxy's shutdown, or Wait for them until timeout. Default: HandOver.
                    enum:
                    - HandOver
                    - Wait
                    type: string
                  timeout:
                    description: |-
                      After the wait, the longest to wait for work in flight. A duration with its unit (ms, s, m
                      or h). Default: 60s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                    - message: a duration can be at most 24h
                      rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                  until:
                    description: |-
                      Checks that must all pass, within timeout, before the drain ends, such as a gauge of running
                      jobs at 0. Default: none.
                    items:
                      properties:
                        exec:
                          description: >-
                            Passes if a command in the app's container exits with 0. Required, or another
                            kind.
                          nullable: true
                          properties:
                            command:
                              description: The program and its arguments. No shell reads them. Required.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              minItems: 1
                              type: array
                          required:
                          - command
                          type: object
                        grpc:
                          description: >-
                            Passes if the standard gRPC health service says SERVING. Required, or another
                            kind.
                          nullable: true
                          properties:
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            service:
                              description: "The service to ask about. Default: the server as a whole."
                              maxLength: 256
                              type: string
                          type: object
                        httpGet:
                          description: Passes on a status from 200 to 399. Required, or another kind.
                          nullable: true
                          properties:
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          type: object
                        metric:
                          description: Passes if a Prometheus metric is within its bounds. Required, or another kind.
                          nullable: true
                          properties:
                            atLeast:
                              description: The least that passes. Required, or atMost.
                              format: double
                              type: number
                            atMost:
                              description: The most that passes. Required, or atLeast.
                              format: double
                              type: number
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              description: "Labels that a series must have. The series that match are summed. Default: any."
                              nullable: true
                              type: object
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            name:
                              description: >-
                                The metric's name, without labels. The page to read it from is /metrics unless
                                path is set. Required.
                              pattern: ^[A-Za-z_:][A-Za-z0-9_:]{0,255}$
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: write atLeast, atMost or both
                            rule: has(self.atLeast) || has(self.atMost)
                        tcpSocket:
                          description: Passes if a connection opens. Required, or another kind.
                          nullable: true
                          properties:
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                          type: object
                        timeout:
                          description: "The limit of one try. A duration with its unit (ms, s, m or h). Default: 5s."
                          maxLength: 32
                          pattern: ^(\d+(\.\d+)?(ms?|s|h))+$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: "a duration needs its unit: write 30s for 30 seconds"
                            messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                            rule: "type(self) in [int] ? self < 0 : (true)"
                          - message: "a duration can't be negative: write 0s or more"
                            rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                          - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                            rule: "type(self) in [int] ? true : ((self.endsWith('s') || self.endsWith('m') || self.endsWith('h')))"
                          - message: "a duration can be at most 24h: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s"
                            rule: "type(self) in [int] ? true : (!(self.endsWith('s') || self.endsWith('m') || self.endsWith('h')) || duration(self) <= duration('24h'))"
                      type: object
                      x-kubernetes-validations:
                      - message: "write exactly one of: httpGet, tcpSocket, grpc, exec, metric"
                        rule: "(has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.metric) ? 1 : 0) == 1"
                    maxItems: 8
                    type: array
                  withoutSuccessor:
                    description: |-
                      What to do for a pod that is a Service's only one and is replaced only once it has gone, such
                      as a store's primary. With Hurry, it is not held for keep-alive connections, long-running
                      requests or infrequent callers. With Wait, it is held like any other pod. Default: Hurry.
                    enum:
                    - Hurry
                    - Wait
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "minWait is longer than maxWait: lower minWait or raise maxWait"
                  rule: "!(has(self.minWait) && (type(self.minWait) in [string] && self.minWait.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') && !self.minWait.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)')) && has(self.maxWait) && (type(self.maxWait) in [string] && self.maxWait.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') && !self.maxWait.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)'))) || duration(self.minWait) <= duration(self.maxWait)"
                - message: "deadline must be at least minWait (2s if unset) plus a margin of 5s: raise deadline or lower minWait"
                  rule: "!(has(self.deadline) && (type(self.deadline) in [string] && self.deadline.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') && !self.deadline.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)'))) || duration(self.deadline) >= (has(self.minWait) && (type(self.minWait) in [string] && self.minWait.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') && !self.minWait.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)')) ? duration(self.minWait) : duration('2s')) + duration('5s')"
              startup:
                description: |-
                  What must happen, once the app listens and passes its readiness probe, before the pod is
                  ready. It happens once for each start of the app. Default: nothing.
                nullable: true
                properties:
                  followProbes:
                    description: |-
                      Whether the steps, /readyz and a registry entry also wait for startup probes and follow exec
                      readiness probes, whose results the operator passes on. Default: true, but false
                      under registry.actuator if such a probe asks for /actuator/health.
                    type: boolean
                  onReady:
                    description: |-
                      Actions that run in order after the warm-up. One that fails is tried again, and keeps the pod
                      unready. Default: none.
                    items:
                      properties:
                        exec:
                          description: >-
                            A command in the app's container, which succeeds by exiting with 0. Required,
                            or another kind.
                          nullable: true
                          properties:
                            command:
                              description: The program and its arguments. No shell reads them. Required.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              minItems: 1
                              type: array
                          required:
                          - command
                          type: object
                        http:
                          description: >-
                            A request, which succeeds on a status from 200 to 399. Required, or another
                            kind.
                          nullable: true
                          properties:
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          type: object
                        signal:
                          description: A signal to processes in the app's container. Required, or another kind.
                          nullable: true
                          properties:
                            name:
                              description: The signal. Required.
                              enum:
                              - SIGHUP
                              - SIGINT
                              - SIGQUIT
                              - SIGKILL
                              - SIGUSR1
                              - SIGUSR2
                              - SIGTERM
                              - SIGTSTP
                              - SIGWINCH
                              type: string
                            process:
                              description: "In place of target, every process whose program has this name. Default: none."
                              maxLength: 255
                              minLength: 1
                              type: string
                            target:
                              description: "Main for the container's PID 1, or Children for that one's children. Default: Main."
                              enum:
                              - Main
                              - Children
                              type: string
                            wait:
                              description: "Whether the action lasts until those processes have exited. Default: false."
                              type: boolean
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: write target or process, not both
                            rule: "!(has(self.target) && has(self.process))"
                        timeout:
                          description: "The action's limit. A duration with its unit (ms, s, m or h). Default: 10s."
                          maxLength: 32
                          pattern: ^(\d+(\.\d+)?(ms?|s|h))+$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: "a duration needs its unit: write 30s for 30 seconds"
                            messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                            rule: "type(self) in [int] ? self < 0 : (true)"
                          - message: "a duration can't be negative: write 0s or more"
                            rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                          - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                            rule: "type(self) in [int] ? true : ((self.endsWith('s') || self.endsWith('m') || self.endsWith('h')))"
                          - message: "a duration can be at most 24h: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s"
                            rule: "type(self) in [int] ? true : (!(self.endsWith('s') || self.endsWith('m') || self.endsWith('h')) || duration(self) <= duration('24h'))"
                      type: object
                      x-kubernetes-validations:
                      - message: "write exactly one of: http, exec, signal"
                        rule: "(has(self.http) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.signal) ? 1 : 0) == 1"
                    maxItems: 8
                    type: array
                  stages:
                    description: |-
                      Stages that must pass in order. One that fails is tried again, and keeps the pod unready.
                      Default: none.
                    items:
                      properties:
                        checks:
                          description: Checks that run together, and must all pass at once. Required.
                          items:
                            properties:
                              exec:
                                description: >-
                                  Passes if a command in the app's container exits with 0. Required, or another
                                  kind.
                                nullable: true
                                properties:
                                  command:
                                    description: The program and its arguments. No shell reads them. Required.
                                    items:
                                      maxLength: 8192
                                      type: string
                                    maxItems: 64
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                              grpc:
                                description: >-
                                  Passes if the standard gRPC health service says SERVING. Required, or another
                                  kind.
                                nullable: true
                                properties:
                                  host:
                                    description: "A host name or an IP address. Default: the pod's address."
                                    pattern: ^[A-Za-z0-9_.:-]{1,253}$
                                    type: string
                                  port:
                                    description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                                    maxLength: 15
                                    pattern: >-
                                      ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                                    x-kubernetes-int-or-string: true
                                    x-kubernetes-validations:
                                    - message: write a port as a number from 1 to 65535, or as the name of a container port
                                      rule: type(self) in [string] || (self >= 1 && self <= 65535)
                                  service:
                                    description: "The service to ask about. Default: the server as a whole."
                                    maxLength: 256
                                    type: string
                                type: object
                              httpGet:
                                description: Passes on a status from 200 to 399. Required, or another kind.
                                nullable: true
                                properties:
                                  body:
                                    description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                                    maxLength: 16384
                                    type: string
                                  host:
                                    description: "A host name or an IP address. Default: the pod's address."
                                    pattern: ^[A-Za-z0-9_.:-]{1,253}$
                                    type: string
                                  httpHeaders:
                                    description: "Headers to send. Default: none."
                                    items:
                                      properties:
                                        name:
                                          description: The header's name. Required.
                                          pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                          type: string
                                        secretKeyRef:
                                          description: Its value, from a Secret. Required, or value.
                                          nullable: true
                                          properties:
                                            key:
                                              description: A key of that Secret. Required.
                                              pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                              type: string
                                            name:
                                              description: A Secret in the pod's namespace. Required.
                                              pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        value:
                                          description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                          maxLength: 4096
                                          pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                          type: string
                                      required:
                                      - name
                                      type: object
                                      x-kubernetes-validations:
                                      - message: "write exactly one of: value, secretKeyRef"
                                        rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                                    maxItems: 16
                                    type: array
                                  method:
                                    description: "The method. Default: POST for an action, else GET."
                                    enum:
                                    - GET
                                    - HEAD
                                    - POST
                                    - PUT
                                    - PATCH
                                    - DELETE
                                    - OPTIONS
                                    type: string
                                  path:
                                    description: "The path, with any query. Default: /."
                                    maxLength: 2048
                                    type: string
                                  port:
                                    description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                                    maxLength: 15
                                    pattern: >-
                                      ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                                    x-kubernetes-int-or-string: true
                                    x-kubernetes-validations:
                                    - message: write a port as a number from 1 to 65535, or as the name of a container port
                                      rule: type(self) in [string] || (self >= 1 && self <= 65535)
                                  scheme:
                                    description: |-
                                      HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                      Secret would be sent to one. Default: HTTP.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                type: object
                              metric:
                                description: Passes if a Prometheus metric is within its bounds. Required, or another kind.
                                nullable: true
                                properties:
                                  atLeast:
                                    description: The least that passes. Required, or atMost.
                                    format: double
                                    type: number
                                  atMost:
                                    description: The most that passes. Required, or atLeast.
                                    format: double
                                    type: number
                                  body:
                                    description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                                    maxLength: 16384
                                    type: string
                                  host:
                                    description: "A host name or an IP address. Default: the pod's address."
                                    pattern: ^[A-Za-z0-9_.:-]{1,253}$
                                    type: string
                                  httpHeaders:
                                    description: "Headers to send. Default: none."
                                    items:
                                      properties:
                                        name:
                                          description: The header's name. Required.
                                          pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                          type: string
                                        secretKeyRef:
                                          description: Its value, from a Secret. Required, or value.
                                          nullable: true
                                          properties:
                                            key:
                                              description: A key of that Secret. Required.
                                              pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                              type: string
                                            name:
                                              description: A Secret in the pod's namespace. Required.
                                              pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        value:
                                          description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                          maxLength: 4096
                                          pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                          type: string
                                      required:
                                      - name
                                      type: object
                                      x-kubernetes-validations:
                                      - message: "write exactly one of: value, secretKeyRef"
                                        rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                                    maxItems: 16
                                    type: array
                                  labels:
                                    additionalProperties:
                                      type: string
                                    description: "Labels that a series must have. The series that match are summed. Default: any."
                                    nullable: true
                                    type: object
                                  method:
                                    description: "The method. Default: POST for an action, else GET."
                                    enum:
                                    - GET
                                    - HEAD
                                    - POST
                                    - PUT
                                    - PATCH
                                    - DELETE
                                    - OPTIONS
                                    type: string
                                  name:
                                    description: >-
                                      The metric's name, without labels. The page to read it from is /metrics unless
                                      path is set. Required.
                                    pattern: ^[A-Za-z_:][A-Za-z0-9_:]{0,255}$
                                    type: string
                                  path:
                                    description: "The path, with any query. Default: /."
                                    maxLength: 2048
                                    type: string
                                  port:
                                    description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                                    maxLength: 15
                                    pattern: >-
                                      ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                                    x-kubernetes-int-or-string: true
                                    x-kubernetes-validations:
                                    - message: write a port as a number from 1 to 65535, or as the name of a container port
                                      rule: type(self) in [string] || (self >= 1 && self <= 65535)
                                  scheme:
                                    description: |-
                                      HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                      Secret would be sent to one. Default: HTTP.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: write atLeast, atMost or both
                                  rule: has(self.atLeast) || has(self.atMost)
                              tcpSocket:
                                description: Passes if a connection opens. Required, or another kind.
                                nullable: true
                                properties:
                                  host:
                                    description: "A host name or an IP address. Default: the pod's address."
                                    pattern: ^[A-Za-z0-9_.:-]{1,253}$
                                    type: string
                                  port:
                                    description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                                    maxLength: 15
                                    pattern: >-
                                      ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                                    x-kubernetes-int-or-string: true
                                    x-kubernetes-validations:
                                    - message: write a port as a number from 1 to 65535, or as the name of a container port
                                      rule: type(self) in [string] || (self >= 1 && self <= 65535)
                                type: object
                              timeout:
                                description: "The limit of one try. A duration with its unit (ms, s, m or h). Default: 5s."
                                maxLength: 32
                                pattern: ^(\d+(\.\d+)?(ms?|s|h))+$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: "a duration needs its unit: write 30s for 30 seconds"
                                  messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                                  rule: "type(self) in [int] ? self < 0 : (true)"
                                - message: "a duration can't be negative: write 0s or more"
                                  rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                                - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                                  rule: "type(self) in [int] ? true : ((self.endsWith('s') || self.endsWith('m') || self.endsWith('h')))"
                                - message: "a duration can be at most 24h: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s"
                                  rule: "type(self) in [int] ? true : (!(self.endsWith('s') || self.endsWith('m') || self.endsWith('h')) || duration(self) <= duration('24h'))"
                            type: object
                            x-kubernetes-validations:
                            - message: "write exactly one of: httpGet, tcpSocket, grpc, exec, metric"
                              rule: "(has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.metric) ? 1 : 0) == 1"
                          maxItems: 8
                          minItems: 1
                          type: array
                        name:
                          description: What the stage is called in /status and in Events. Required.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - checks
                      - name
                      type: object
                    maxItems: 8
                    type: array
                  warmup:
                    description: "Requests to replay after the stages, until their latency settles. Default: none."
                    nullable: true
                    properties:
                      concurrency:
                        description: "How many are in flight at once, from 1 to 64. Default: 2."
                        format: uint16
                        maximum: 64.0
                        minimum: 1.0
                        type: integer
                      minRequests:
                        description: |-
                          The fewest requests to send, however steady their latency. Default: 20000, or as many as half
                          of timeout allows.
                        format: uint32
                        maximum: 10000000.0
                        minimum: 0.0
                        type: integer
                      requests:
                        description: The requests, which are replayed in turn, many times. Required.
                        items:
                          properties:
                            body:
                              description: "The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none."
                              maxLength: 16384
                              type: string
                            host:
                              description: "A host name or an IP address. Default: the pod's address."
                              pattern: ^[A-Za-z0-9_.:-]{1,253}$
                              type: string
                            httpHeaders:
                              description: "Headers to send. Default: none."
                              items:
                                properties:
                                  name:
                                    description: The header's name. Required.
                                    pattern: ^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$
                                    type: string
                                  secretKeyRef:
                                    description: Its value, from a Secret. Required, or value.
                                    nullable: true
                                    properties:
                                      key:
                                        description: A key of that Secret. Required.
                                        pattern: ^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$
                                        type: string
                                      name:
                                        description: A Secret in the pod's namespace. Required.
                                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  value:
                                    description: Its value, which shows in the pod's spec. Required, or secretKeyRef.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: "write exactly one of: value, secretKeyRef"
                                  rule: "(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) == 1"
                              maxItems: 16
                              type: array
                            method:
                              description: "The method. Default: POST for an action, else GET."
                              enum:
                              - GET
                              - HEAD
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - OPTIONS
                              type: string
                            path:
                              description: "The path, with any query. Default: /."
                              maxLength: 2048
                              type: string
                            port:
                              description: "The port, as a name or a number. Default: the first in spec.ports, else the app's first."
                              maxLength: 15
                              pattern: >-
                                ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write a port as a number from 1 to 65535, or as the name of a container port
                                rule: type(self) in [string] || (self >= 1 && self <= 65535)
                            scheme:
                              description: |-
                                HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
                                Secret would be sent to one. Default: HTTP.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      required:
                        description: |-
                          Whether a request that still fails at the limit keeps the pod unready. Otherwise the pod is
                          let in with a warning. Default: false.
                        type: boolean
                      timeout:
                        description: "The longest to warm up. A duration with its unit (ms, s, m or h). Default: 60s."
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: "a duration needs its unit: write 30s for 30 seconds"
                          messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                          rule: "type(self) in [int] ? self < 0 : (!self.matches(r'^[\\d.]+$'))"
                        - message: "a duration can't be negative: write 0s or more"
                          rule: "type(self) in [int] ? self >= 0 : (!self.startsWith('-'))"
                        - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                          rule: "type(self) in [int] ? true : (self.matches(r'^-|^[\\d.]+$|^(\\d+(\\.\\d+)?(ms?|s|h))+$'))"
                        - message: a duration can be at most 24h
                          rule: "type(self) in [int] ? true : (!self.matches(r'^(\\d+(\\.\\d+)?(ms?|s|h))+$') || !self.matches(r'(^|[a-z])(\\d{9}|\\d{5,}[\\d.]*h)') && duration(self) <= duration('24h'))"
                    required:
                    - requests
                    type: object
                type: object
            type: object
          status:
            description: What the operator has seen of this policy and of the pods that name it.
            nullable: true
            properties:
              conditions:
                description: |-
                  Ready: the policy can be used. Protected: no pod was missed. UpToDate: no pod is stale.
                  Fits: the next pods of every workload that names it would get all of it.
                  Routed: the Services of its proxied workloads reach their pods, and through the proxy.
                items:
                  description: Shaped like Kubernetes' own `Condition`.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastDrain:
                description: The latest stop of a pod that had this policy.
                nullable: true
                properties:
                  message:
                    description: The text of its Event.
                    type: string
                  outcome:
                    description: The reason of its Event, such as Drained or DrainCutShort.
                    type: string
                  pod:
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - message
                - outcome
                - pod
                - time
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              pods:
                description: >-
                  Counts of the pods that name this policy, and have neither ended nor been
                  deleted.
                nullable: true
                properties:
                  missed:
                    description: Pods that opted in and were not injected. A rollout replaces them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  observed:
                    default: 0
                    description: "Pods whose stops Lull only watches, under mode: Observe or since it was switched off."
                    format: uint32
                    minimum: 0.0
                    type: integer
                  protected:
                    description: Pods whose stops Lull holds, stale or not.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  skipped:
                    description: Pods that were left alone for the reason in their annotation lull.dev/skipped.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  stale:
                    description: >-
                      Of those two kinds, the ones with an older policy, agent or fleet default. A
                      rollout renews them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - missed
                - protected
                - skipped
                - stale
                type: object
            type: object
        title: ClusterGracefulPolicy
        type: object
        x-kubernetes-validations:
        - message: "lull.dev/policy: none opts out, so no pod could name this policy: choose another name"
          rule: self.metadata.name != 'none'
    served: true
    storage: true
    subresources:
      status: {}

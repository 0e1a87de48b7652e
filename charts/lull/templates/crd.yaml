# Generated from crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gracefulpolicies.lull.dev
spec:
  group: lull.dev
  names:
    kind: GracefulPolicy
    plural: gracefulpolicies
    shortNames:
    - gp
    singular: gracefulpolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A GracefulPolicy says how pods start and stop. A workload, a pod or a namespace
          names one with lull.dev/policy.
        properties:
          spec:
            description: |-
              How the pods that name this policy start and stop. An empty spec is valid and good. A change
              applies to pods that are created after it.
            properties:
              agent:
                description: "The sidecar that Lull adds. Default: that of each field."
                nullable: true
                properties:
                  port:
                    description: |-
                      The TCP port of the agent's /readyz, /livez, /status and /metrics, from 1024 to 65535.
                      Default: 5855, or the next free port if the pod declares that one.
                    format: uint16
                    maximum: 65535.0
                    minimum: 1024.0
                    nullable: true
                    type: integer
                  resources:
                    description: |-
                      The agent's requests and limits, used as written. Default: small values that keep the pod's
                      QoS class and fit the namespace's LimitRanges.
                    nullable: true
                    properties:
                      limits:
                        description: "The most that the agent may use, in Kubernetes quantities, such as memory: 64Mi. Default: none."
                        properties:
                          cpu:
                            description: "In cores or millicores, such as 10m. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: |-
                          What the agent reserves, in Kubernetes quantities, such as cpu: 10m and memory: 16Mi.
                          Default: none.
                        properties:
                          cpu:
                            description: "In cores or millicores, such as 10m. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
                            pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: "In bytes, such as 16Mi. Default: none."
                            maxLength: 32
                            minimum: 0.0
                            nullable: true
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
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              enabled:
                description: "Whether Lull is injected into the pods that name this policy. Default: true."
                nullable: true
                type: boolean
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
                    rule: type(self) == string || (self >= 1 && self <= 65535)
                maxItems: 64
                nullable: true
                type: array
              ports:
                description: |-
                  The ports that carry traffic, as names or numbers. The pod is not ready until they all
                  listen. Default: every TCP port that the pod listens on.
                items:
                  maxLength: 15
                  pattern: >-
                    ^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: write a port as a number from 1 to 65535, or as the name of a container port
                    rule: type(self) == string || (self >= 1 && self <= 65535)
                maxItems: 64
                nullable: true
                type: array
              readinessGates:
                description: |-
                  The readiness gates to add to the pod. Lull sets lull.dev/ready; any other is for its own
                  controller to set. Write [] for none. Default: [lull.dev/ready].
                items:
                  maxLength: 316
                  pattern: >-
                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  type: string
                maxItems: 16
                nullable: true
                type: array
              shutdown:
                description: |-
                  How a pod stops: it waits for traffic to stop arriving, then for work in flight, and only
                  then gets SIGTERM. Default: that of each field.
                nullable: true
                properties:
                  appDrains:
                    description: |-
                      Whether the app finishes its requests and sheds its connections on SIGTERM. If so, Lull
                      waits only for new connections to stop. Default: false.
                    nullable: true
                    type: boolean
                  deadline:
                    description: |-
                      A cap on the whole stop, as on spot nodes. maxWait and timeout shrink to fit, down to
                      minWait. A duration with its unit (ms, s, m or h). Default: no cap.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "!(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "!(type(self) == int ? self < 0 : self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: >-
                        type(self) == int ||
                        self.matches('^-|^[0-9.]+$|^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    - message: a duration can be at most 24h
                      rule: >-
                        type(self) == int || !self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') ||
                        (type(self) == string && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        !self.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && duration(self) <=
                        duration('24h')
                  existingHook:
                    description: "When a container's own preStop hook runs: Before or After the drain. Default: After."
                    enum:
                    - Before
                    - After
                    - null
                    nullable: true
                    type: string
                  exitTimeout:
                    description: |-
                      The time left for the app after SIGTERM; never less than the pod's own grace period. A
                      duration with its unit (ms, s, m or h). Default: 30s.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "!(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "!(type(self) == int ? self < 0 : self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: >-
                        type(self) == int ||
                        self.matches('^-|^[0-9.]+$|^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    - message: a duration can be at most 24h
                      rule: >-
                        type(self) == int || !self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') ||
                        (type(self) == string && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        !self.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && duration(self) <=
                        duration('24h')
                  keepServing:
                    description: |-
                      Whether a deleted pod stays serving for the kubelet until the wait ends, so that kube-proxy
                      can fall back to it when no other pod is ready. Default: true.
                    nullable: true
                    type: boolean
                  maxWait:
                    description: |-
                      The longest to wait for traffic to stop arriving. A duration with its unit (ms, s, m or h).
                      Default: 30s, or minWait if that is longer.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "!(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "!(type(self) == int ? self < 0 : self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: >-
                        type(self) == int ||
                        self.matches('^-|^[0-9.]+$|^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    - message: a duration can be at most 24h
                      rule: >-
                        type(self) == int || !self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') ||
                        (type(self) == string && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        !self.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && duration(self) <=
                        duration('24h')
                  minWait:
                    description: |-
                      The pod keeps serving at least this long. Equal to maxWait, it is a fixed delay. A duration
                      with its unit (ms, s, m or h). Default: 2s, or maxWait if that is shorter.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "!(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "!(type(self) == int ? self < 0 : self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: >-
                        type(self) == int ||
                        self.matches('^-|^[0-9.]+$|^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    - message: a duration can be at most 24h
                      rule: >-
                        type(self) == int || !self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') ||
                        (type(self) == string && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        !self.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && duration(self) <=
                        duration('24h')
                  timeout:
                    description: |-
                      After the wait, the longest to wait for work in flight. A duration with its unit (ms, s, m
                      or h). Default: 60s.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "a duration needs its unit: write 30s for 30 seconds"
                      messageExpression: "'a duration needs its unit: write %ss for %s seconds'.format([self, self])"
                      rule: "!(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))"
                    - message: "a duration can't be negative: write 0s or more"
                      rule: "!(type(self) == int ? self < 0 : self.startsWith('-'))"
                    - message: write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s
                      rule: >-
                        type(self) == int ||
                        self.matches('^-|^[0-9.]+$|^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    - message: a duration can be at most 24h
                      rule: >-
                        type(self) == int || !self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') ||
                        (type(self) == string && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        !self.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && duration(self) <=
                        duration('24h')
                type: object
                x-kubernetes-validations:
                - message: "minWait is longer than maxWait: lower minWait or raise maxWait"
                  rule: "!(has(self.minWait) && (type(self.minWait) == string && self.minWait.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.minWait.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) && has(self.maxWait) && (type(self.maxWait) == string && self.maxWait.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.maxWait.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)'))) || duration(self.minWait) <= duration(self.maxWait)"
                - message: "deadline must be at least minWait (2s if unset) plus a margin of 5s: raise deadline or lower minWait"
                  rule: "!(has(self.deadline) && (type(self.deadline) == string && self.deadline.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.deadline.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)'))) || duration(self.deadline) >= (has(self.minWait) && (type(self.minWait) == string && self.minWait.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.minWait.matches('(^|[a-z])([0-9]{9}|[0-9]{5,}[0-9.]*h)')) ? duration(self.minWait) : duration('2s')) + duration('5s')"
            type: object
        title: GracefulPolicy
        type: object
        x-kubernetes-validations:
        - message: "lull.dev/policy: none opts out, so no pod could name this policy: choose another name"
          rule: self.metadata.name != 'none'
    served: true
    storage: true

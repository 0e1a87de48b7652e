# Generated from crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lagrecords.lull.dev
spec:
  group: lull.dev
  names:
    kind: LagRecord
    plural: lagrecords
    singular: lagrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload
      name: Workload
      type: string
    - jsonPath: .spec.lagsMs
      name: Lags-Ms
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A LagRecord holds a workload's last stops, which its next ones learn from.
          Lull's operator writes it. Delete it to make the workload forget.
        properties:
          spec:
            properties:
              lagsMs:
                description: >-
                  For each of the last 10 stops that had clients, oldest first, the milliseconds
                  until its last request.
                items:
                  format: uint32
                  minimum: 0.0
                  type: integer
                maxItems: 10
                type: array
              workload:
                description: The workload's kind and name, such as deployment/web.
                type: string
            required:
            - lagsMs
            - workload
            type: object
          status:
            description: What the operator has seen of the workload's stops.
            nullable: true
            properties:
              stops:
                default: []
                description: The last 10 stops within 30 days, oldest first.
                items:
                  description: One pod's stop.
                  properties:
                    detail:
                      description: Who held the stop and what it did not wait for, in words for people.
                      maxLength: 1024
                      type: string
                    heldMs:
                      description: The milliseconds for which SIGTERM was held back.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    killed:
                      description: The kubelet killed the app at the end of its grace period.
                      type: boolean
                    lagMs:
                      description: |-
                        The milliseconds until the last request of the clients that left. With NewConnections in
                        waitedInVainFor it is only a lower bound.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    lastPod:
                      description: >-
                        No other pod of the workload was Ready at the deletion, so callers had to wait
                        for a successor.
                      type: boolean
                    message:
                      description: The text of its Event.
                      maxLength: 1024
                      type: string
                    observed:
                      description: Lull only watched this stop, so any time before SIGTERM was the pod's own sleep.
                      type: boolean
                    outcome:
                      description: The reason of its Event, such as Drained or DrainCutShort.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    policy:
                      description: The policy that the pod was injected from.
                      nullable: true
                      type: string
                    proxiedNames:
                      description: >-
                        The port names that the pod's proxy had taken, on which Services may still
                        depend.
                      items:
                        type: string
                      maxItems: 8
                      type: array
                    shortcuts:
                      description: The traffic that was not waited for in full, because of earlier stops.
                      items:
                        description: >-
                          One kind of traffic on one port. It names no address, since those change from
                          stop to stop.
                        properties:
                          port:
                            description: The pod's port.
                            format: uint16
                            maximum: 65535.0
                            minimum: 0.0
                            type: integer
                          reason:
                            description: The reason that this traffic gives to hold the pod.
                            type: string
                        required:
                        - port
                        - reason
                        type: object
                      maxItems: 8
                      type: array
                    time:
                      description: When the operator saw the pod end.
                      format: date-time
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                    unusedPorts:
                      description: The app's declared ports, if nothing ever listened on any.
                      items:
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        type: integer
                      maxItems: 8
                      type: array
                    verdict:
                      description: It is absent if the agent could not watch the app's exit.
                      nullable: true
                      properties:
                        closedStreams:
                          description: WebSockets and event streams that the proxy closed once the drain was over.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        cut:
                          description: Requests whose connection ended before their answer.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        cutStreams:
                          description: The event streams among those that may have been answers with more to come.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        exitMs:
                          description: The milliseconds from SIGTERM until the app had ended.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        listenedMs:
                          description: The milliseconds from SIGTERM until the app closed a port, or else had ended.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        refused:
                          description: Connections that were refused once the app had closed its port.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        stillConnecting:
                          description: Clients were still opening connections when the app closed its port.
                          type: boolean
                        unclear:
                          description: >-
                            Connections that the app closed abruptly, and whose protocol hides whether a
                            request was open.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      type: object
                    waitedInVainFor:
                      description: >-
                        The traffic that outlasted its limit, and callers whose silence was slow to
                        prove.
                      items:
                        description: >-
                          One kind of traffic on one port. It names no address, since those change from
                          stop to stop.
                        properties:
                          port:
                            description: The pod's port.
                            format: uint16
                            maximum: 65535.0
                            minimum: 0.0
                            type: integer
                          reason:
                            description: The reason that this traffic gives to hold the pod.
                            type: string
                        required:
                        - port
                        - reason
                        type: object
                      maxItems: 8
                      type: array
                  required:
                  - heldMs
                  - message
                  - outcome
                  - pod
                  - time
                  - uid
                  type: object
                maxItems: 10
                type: array
            type: object
        required:
        - spec
        title: LagRecord
        type: object
    served: true
    storage: true
    subresources:
      status: {}

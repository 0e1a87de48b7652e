groups:
  - name: lull
    rules:
      - alert: LullHasNoLeader
        expr: (sum(lull_leader) or vector(0)) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator replica leads, so new pods do not turn Ready. Look at the pods and logs of lull-operator.
      - alert: LullGatesStuck
        expr: max(lull_stuck_gates) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator can't set readiness gates, so new pods do not turn Ready. kubectl lull status -A names them, with the API server's answer.
      - alert: LullPodsMissed
        expr: max(lull_pods{state="missed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods that opted in run without Lull. kubectl lull status -A names them, and says what to do.
      # A workload's series begins at its first count, in which increase() sees no rise.
      - alert: LullRequestsLost
        expr: >-
          sum by (namespace, workload) (increase(lull_workload_requests_lost_total[15m]) > 0
          or lull_workload_requests_lost_total > 0 unless lull_workload_requests_lost_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Stops of {{ $labels.workload }} in {{ $labels.namespace }} lost about {{ $value | printf "%.0f" }} requests or more. kubectl lull history gives the cure.
      - alert: LullDrainsCutShort
        expr: >-
          sum by (namespace, workload) (increase(lull_workload_drains_total{outcome!="Drained"}[15m]) > 0
          or lull_workload_drains_total{outcome!="Drained"} unless lull_workload_drains_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A stop of {{ $labels.workload }} in {{ $labels.namespace }} may have lost requests. Its DrainCutShort or DrainInterrupted Event says what to change.
      - alert: LullPodsKilled
        expr: >-
          sum by (namespace, workload) (increase(lull_workload_kills_total[15m]) > 0
          or lull_workload_kills_total unless lull_workload_kills_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A container of {{ $labels.workload }} in {{ $labels.namespace }} ignored SIGTERM and was killed. Its KilledAfterDrain Event says what to change.
      - alert: LullPolicyDoesNotFit
        expr: max by (namespace, workload, effect) (lull_workload_unfit{effect!="unproxied"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: New pods of {{ $labels.workload }} in {{ $labels.namespace }} would be {{ $labels.effect }}. Its PolicyDoesNotFit Event says what to mend; keep its pods until then.
      - alert: LullServiceHasNoPod
        expr: max by (namespace, workload) (lull_workload_misrouted{reason="ServiceHasNoPod"})
        labels: {severity: critical}
        annotations:
          summary: A Service names a port that new pods of {{ $labels.workload }} in {{ $labels.namespace }} lack, so its calls fail. kubectl lull status says what to write.
      - alert: LullProxyBypassed
        expr: max by (namespace, workload) (lull_workload_misrouted{reason="ProxyBypassed"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Traffic goes round the proxy of {{ $labels.workload }} in {{ $labels.namespace }}, so its stops can lose requests. kubectl lull status says why.
      - alert: LullPodsRefused
        expr: sum(increase(lull_refused_pods_total[20m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The webhook refuses pods, so a workload can't replace or add any. kubectl lull status -A says which, and why.
      - alert: LullAdmissionsFailing
        expr: sum(increase(lull_admissions_total{result="failed"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook failed to answer, so pods may be admitted unprotected. Read the logs of lull-operator.
      - alert: LullAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(lull_admission_duration_seconds_bucket[10m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhook delays the creation of pods. Check the CPU of lull-operator, and lull_api_errors_total.
      - alert: LullCertificateExpiring
        expr: min(lull_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate has not been renewed. Read the logs of lull-operator.

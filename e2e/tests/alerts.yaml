# For `promtool test rules`. A series of a workload appears with that one's first stop.
rule_files: [../../charts/lull/files/rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'lull_workload_drains_total{namespace="shop",workload="deployment/web",outcome="DrainCutShort"}', values: "_x19 1x30 2x30"}
      - {series: 'lull_workload_drains_total{namespace="shop",workload="deployment/ok",outcome="Drained"}', values: "0+1x80"}
      - {series: 'lull_workload_requests_lost_total{namespace="shop",workload="deployment/web"}', values: "_x19 4x60"}
      - {series: 'lull_workload_requests_lost_total{namespace="shop",workload="deployment/ok"}', values: "_x19 0x60"}
      - {series: 'lull_workload_kills_total{namespace="shop",workload="deployment/web"}', values: "_x19 1x60"}
      - {series: 'lull_workload_unfit{namespace="shop",workload="deployment/web",effect="trimmed"}', values: "1x30"}
      - {series: 'lull_workload_unfit{namespace="shop",workload="deployment/ok",effect="unproxied"}', values: "1x30"}
      - {series: 'lull_workload_misrouted{namespace="shop",workload="deployment/web",reason="ServiceHasNoPod"}', values: "_x21 1x9"}
      - {series: 'lull_workload_misrouted{namespace="shop",workload="deployment/web",reason="ProxyBypassed"}', values: "1x30"}
      - {series: 'lull_workload_misrouted{namespace="shop",workload="deployment/ok",reason="ProxyBypassed"}', values: "_x20 1x2"}
      - {series: lull_refused_pods_total, values: "0x19 1x60"}
      - {series: lull_stuck_gates, values: "0x9 1 0x6 3x10 0x52"}
      - {series: lull_leader, values: "1x80"}
    promql_expr_test:
      - expr: count by (alertname, namespace, workload) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="LullDrainsCutShort",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullRequestsLost",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullPodsKilled",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullPolicyDoesNotFit",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullServiceHasNoPod",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullProxyBypassed",namespace="shop",workload="deployment/web"}', value: 1}
          - {labels: '{alertname="LullPodsRefused"}', value: 1}
          - {labels: '{alertname="LullGatesStuck"}', value: 1}
      # A gate that was stuck for one scrape is no cause to wake anybody.
      - {expr: 'ALERTS{alertname="LullGatesStuck",alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - {expr: ALERTS, eval_time: 45m, exp_samples: []}
      - expr: count by (alertname) (ALERTS)
        eval_time: 55m
        exp_samples: [{labels: '{alertname="LullDrainsCutShort"}', value: 1}]

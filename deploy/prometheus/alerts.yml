# Every target of the job "slicing-xapp" counts as a replica of one xApp.
groups:
  - name: slicing-xapp
    rules:
      - alert: XappSlow
        expr: |
          histogram_quantile(0.99, sum by (le, policy, transport) (
            rate(xapp_decision_seconds_bucket{transport=~"rest|redis"}[5m]))) > 0.001
          or histogram_quantile(0.99, sum by (le, policy, transport) (rate(xapp_decision_seconds_bucket[5m]))) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} over {{ $labels.transport }}: p99 is {{ $value | humanizeDuration }}. Add replicas or CPU."

      - alert: XappFallingBack
        expr: |
          sum by (policy) (rate(xapp_decisions_total{source="fallback"}[5m]))
            / sum by (policy) (rate(xapp_decisions_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }}: the rule makes over 5% of the decisions. Each answer's reason says why."

      - alert: XappSlaMissed
        expr: |
          sum by (policy, slice) (rate(xapp_kpi_satisfaction_sum[5m]))
            / sum by (policy, slice) (rate(xapp_kpi_satisfaction_count[5m])) < 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }}: the mean satisfaction of {{ $labels.slice }} is below 0.9."

      - alert: XappCellFault
        expr: max by (cell, kind) (xapp_cell_fault{kind!="not_connected"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.cell \"The xApp\" }} has the fault {{ $labels.kind }}. `xapp cell show` gives the fix."

      # A node connects to one replica, and the others see its cell as not connected.
      - alert: XappCellDown
        expr: |
          count by (cell) (xapp_cell_fault{kind="not_connected"}) == count by (cell) (xapp_cell_reporting)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The E2 node of {{ $labels.cell }} is not connected. `xapp cell show` gives the fix."

      - alert: XappLagging
        expr: max by (stream) (xapp_stream_lag) > 1000
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Over 1,000 entries wait in {{ $labels.stream }}. Add replicas."

      # A report that expires leaves the stream at once, so the lag alone can look well.
      - alert: XappReportsExpiring
        expr: sum(rate(xapp_rejections_total{transport="redis", status="408"}[1m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Reports keep expiring in Redis before a replica reads them. Add replicas."

      - alert: XappRolledBack
        expr: max(increase(xapp_policy_changes_total{action="rollback", by="guard"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The guard rolled a version back. `xapp policy show` says why."

      - alert: XappNoTarget
        expr: absent(up{job="slicing-xapp"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus reaches no xApp."

      - alert: XappNoReports
        expr: count(up{job="slicing-xapp"} == 1) unless sum(rate(xapp_decisions_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The xApp is up, but no node gets a decision from it."

      # A cell on E2 needs to send none, and has none while it is watched.
      - alert: XappNoKpis
        expr: |
          sum by (policy) (rate(xapp_decisions_total[2m])) > 0
            unless sum by (policy) (rate(xapp_kpi_score_count[2m])) > 0
            unless sum by (policy) (rate(xapp_decision_seconds_count{transport="e2"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} decides, but no KPIs come back, so the guard cannot judge a new version."

      - alert: XappRedisLost
        expr: xapp_redis_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis. It decides over REST only, and refuses changes."

      - alert: XappPolicyUnavailable
        expr: xapp_unavailable_records > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot load a stored policy. `xapp policy list` says why."

      - alert: XappHistoryStopped
        expr: xapp_history_stopped == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} decides, but cannot record its history. GET /history says why, such as a full disk."

      - alert: XappReplicasDisagree
        expr: |
          group by (policy) (
            count by (policy, stage, version) (xapp_policy_info) < scalar(count(up{job="slicing-xapp"} == 1))
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The replicas do not all serve the same versions of {{ $labels.policy }}."

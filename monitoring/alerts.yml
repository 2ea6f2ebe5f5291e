# Prometheus alert rules for turnout. They expect the scrape job to be named `turnout`.
groups:
  - name: turnout
    rules:
      - alert: TurnoutDown
        expr: up{job="turnout"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: TurnoutNotReady
        expr: turnout_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} serves no new clients; /readyz says why"

      - alert: TurnoutCheckFailing
        # TurnoutQuarantineUnreadable covers the first; the second is a choice of settings.
        expr: turnout_problems{check!~"quarantine|unversioned"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The check `{{ $labels.check }}` fails or cannot run; the Overview has the cause"

      - alert: TurnoutFrontendDown
        expr: turnout_starrocks_frontend_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "StarRocks frontend {{ $labels.frontend }} is down"

      - alert: TurnoutKylinNodeDown
        expr: turnout_kylin_node_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Kylin node {{ $labels.node }} is down"

      - alert: TurnoutBreakerOpen
        expr: turnout_kylin_breaker_open == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Kylin keeps failing, and StarRocks carries all of the load"

      - alert: TurnoutFallbacks
        expr: |
          sum without (reason) (rate(turnout_fallbacks_total[10m]))
            > 0.05 * (
              sum without (reason) (rate(turnout_fallbacks_total[10m]))
              + sum without (engine, reason)
                (rate(turnout_statements_total{engine=~"kylin|split"}[10m]))
            )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the queries planned for Kylin end on StarRocks"

      - alert: TurnoutIndexQuarantined
        expr: turnout_quarantined_indexes > 0
        labels: {severity: critical}
        annotations:
          summary: "An index gave a wrong answer; the dashboard has the evidence"

      - alert: TurnoutQuarantineUnreadable
        expr: turnout_quarantine_unreadable == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The list of quarantines cannot be read, so no index is used"

      - alert: TurnoutFreshnessUnknown
        expr: |
          turnout_models{state="unchecked"} > 0
            or turnout_kylin_catalog_age_seconds > turnout_freshness_lifetime_seconds
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Freshness checks are overdue, so some models are not used"

      - alert: TurnoutSegmentsStale
        expr: turnout_model_gaps{kind="stale"} > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Segments have differed from their source for hours; refresh them"

      - alert: TurnoutQueueRefusing
        # What the queue `kylin` turns away goes to StarRocks.
        expr: |
          rate(turnout_queue_refused_total{queue!="kylin"}[5m])
            + rate(turnout_queue_timed_out_total{queue!="kylin"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} keeps turning statements away"

      - alert: TurnoutConnectionsNearLimit
        expr: turnout_client_connections > 0.9 * turnout_client_connections_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 90% of clients.max_connections are in use"

      - alert: TurnoutMemoryHigh
        # Set this to about 80% of the memory that turnout may use.
        expr: process_resident_memory_bytes{job="turnout"} > 2 * 1024 ^ 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanize1024 }}B of memory"

      - alert: TurnoutMemoryBudgetFull
        expr: sum without (what) (increase(turnout_memory_refusals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "memory.max_size keeps refusing statements, or sending queries to StarRocks"

      - alert: TurnoutDescriptorsNearLimit
        expr: process_open_fds{job="turnout"} > 0.9 * process_max_fds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is close to its limit on open files"

      - alert: TurnoutLoginFailures
        expr: increase(turnout_login_failures_total[10m]) > 50
        labels: {severity: warning}
        annotations:
          summary: "Many logins are failing; the history has their accounts and addresses"

      - alert: TurnoutPolicyRejected
        expr: increase(turnout_policy_rejections_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A policy was refused as invalid, and the old one is still in force"

      - alert: TurnoutAuditGap
        expr: |
          increase(turnout_history_dropped_records_total[1h]) > 0
            or increase(turnout_history_lost_unshipped_records_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Records of the history have been lost"

      - alert: TurnoutHistoryFailing
        expr: turnout_history_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The history cannot be written; check the disk"

      - alert: TurnoutShippingFailing
        expr: turnout_history_ship_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The history is not reaching its StarRocks table"

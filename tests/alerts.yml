# For `promtool test rules`. Each alert has a series that sets it off, and one that must not.
rule_files:
  - ../deploy/alerts.yml
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - { series: 'idhash_locks_deadlocks{pid="1"}', values: 0 1 1 1 1 1 }
      - { series: 'idhash_locks_deadlocks{pid="2"}', values: 0 0 0 0 0 0 }
      - { series: 'idhash_locks_deadlocks_known{pid="3"}', values: 1 0 0 0 0 0 }
      - { series: 'idhash_locks_deadlocks_known{pid="4"}', values: 0 0 0 1 0 0 }
      - { series: 'idhash_up{pid="5",command="locks"}', values: 1 0 0 0 0 0 }
      - { series: 'idhash_up{pid="6",command="locks"}', values: 0 0 0 1 0 0 }
      - { series: 'idhash_timestamp_seconds{instance="stopped"}', values: 0x12 }
      - { series: 'idhash_timestamp_seconds{instance="running"}', values: 0+300x12 }
      - { series: 'idhash_census_class_bytes{class="Leaking"}', values: 0+2000000x360 }
      # It peaks at 900 MB before each collection.
      - { series: 'idhash_census_class_bytes{class="Garbage"}', values: 0x330 900000000x10 0 900000000x20 }
    alert_rule_test:
      - { eval_time: 25m, alertname: JvmDeadlock, exp_alerts: [{ exp_labels: { pid: "1" } }] }
      - { eval_time: 25m, alertname: JvmDeadlocksUnknown, exp_alerts: [{ exp_labels: { pid: "3" } }] }
      - { eval_time: 25m, alertname: JvmNotRead, exp_alerts: [{ exp_labels: { pid: "5", command: locks } }] }
      - { eval_time: 25m, alertname: JvmMetricsStale, exp_alerts: [] }
      - { eval_time: 40m, alertname: JvmMetricsStale, exp_alerts: [{ exp_labels: { instance: stopped } }] }
      - { eval_time: 30h, alertname: JvmClassKeepsGrowing, exp_alerts: [{ exp_labels: { class: Leaking } }] }

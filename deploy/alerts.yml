groups:
  - name: idhash
    rules:
      - alert: JvmDeadlock
        expr: idhash_locks_deadlocks > 0
      - alert: JvmDeadlocksUnknown
        expr: idhash_locks_deadlocks_known == 0
        for: 15m
      - alert: JvmNotRead
        expr: idhash_up == 0
        for: 15m
      # The file stays as it is when the timer has stopped.
      - alert: JvmMetricsStale
        expr: time() - idhash_timestamp_seconds > 1800
      # A census counts dead objects too, so this compares the lowest points.
      - alert: JvmClassKeepsGrowing
        expr: min_over_time(idhash_census_class_bytes[3h]) - min_over_time(idhash_census_class_bytes[3h] offset 1d) > 500e6

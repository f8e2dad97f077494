# Add this file to rule_files in prometheus.yml. It needs Switchgear's metrics, scraped every minute or more often.

groups:
  - name: switchgear
    rules:
      - alert: SwitchgearCircuitOpened
        expr: |-
          sum by (job, dependency) (increase(switchgear_trips_total[5m])) > 0
          or max by (job, dependency) (max_over_time(switchgear_last_trip_timestamp_seconds[5m])) > time() - 300
        labels:
          severity: warning
        annotations:
          summary: The breaker of {{ $labels.dependency }} opened in the last 5 minutes
          description: Check the health and the latest deploys of {{ $labels.dependency }}. Its callers get fallbacks or errors until probes succeed, and the breaker then closes by itself.
      - alert: SwitchgearCircuitStuckOpen
        expr: |-
          count by (job, dependency) (
            max_over_time(switchgear_state{state="closed"}[10m]) == 0 and switchgear_state{state="closed"} offset 10m
            and ignoring (state) (increase(switchgear_trips_total[5m]) > 0 or ignoring (state) switchgear_state{state="open"} == 1)
          )
        labels:
          severity: critical
        annotations:
          summary: The breaker of {{ $labels.dependency }} has not closed for 10 minutes, on {{ $value }} instance(s)
          description: Its probes keep failing, so call the owners of {{ $labels.dependency }}. If it is well for others, check this service's network and credentials, and whether its timeouts or breaker.slow are below its latency.
      - alert: SwitchgearCircuitFlapping
        expr: max by (job, dependency) (increase(switchgear_transitions_total{from="closed"}[15m])) > 2.5
        labels:
          severity: warning
        annotations:
          summary: The breaker of {{ $labels.dependency }} keeps closing and opening again
          description: "{{ $labels.dependency }} passes its probes but not the full load, or fails at about breaker.failureRate. Give it capacity, or run `switchgear tune` on a recent log."
      - alert: SwitchgearHighFailureRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_calls_total{outcome="failure"}[5m])) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m])), 1) > 0.1
          and sum by (job, dependency, operation) (increase(switchgear_calls_total{outcome="failure"}[5m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} fail"
          description: "Check the health of {{ $labels.dependency }}. If it is down and the breaker has stayed closed, the calls are too few for breaker.window: use a window of calls, or run `switchgear tune` on a recent log."
      - alert: SwitchgearHighFallbackRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_fallbacks_total[5m])) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m])), 1) > 0.1
          and sum by (job, dependency, operation) (increase(switchgear_fallbacks_total[5m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} end in a fallback"
          description: Users get stale, queued or default answers, or errors. switchgear_fallbacks_total shows which, and switchgear_calls_total shows whether calls fail or are refused.
      - alert: SwitchgearHighTimeoutRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_timeouts_total[5m])) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m])), 1) > 0.05
          and sum by (job, dependency, operation) (increase(switchgear_timeouts_total[5m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} time out"
          description: "See the phase in switchgear_timeouts_total: connect points to the network, read and total to {{ $labels.dependency }}, and deadline to the caller's own budget. If the latency is normal now, run `switchgear tune` on a recent log."
      - alert: SwitchgearBulkheadSaturated
        expr: |-
          max by (job, dependency) (switchgear_bulkhead_active / switchgear_bulkhead_max) >= 0.9
          or sum by (job, dependency) (increase(switchgear_refusals_total{reason="bulkhead-full"}[3m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The bulkhead of {{ $labels.dependency }} is full or nearly so
          description: "If {{ $labels.dependency }} has slowed down, mend that: the bulkhead is doing its job. If traffic has grown, raise bulkhead.max or add instances."
      - alert: SwitchgearOutboxGrowing
        expr: |-
          max by (job, dependency) (deriv(switchgear_outbox_writes{state="pending"}[5m])) > 0
          and max by (job, dependency) (switchgear_outbox_oldest_age_seconds) > 60
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Writes for {{ $labels.dependency }} are queued faster than they drain
          description: If the breaker is open, get {{ $labels.dependency }} back before the outbox reaches maxWrites. If it is closed, see what holds the writes up with `switchgear outbox list STORE`, or raise the outbox's rate.
      - alert: SwitchgearOutboxStalled
        expr: max by (job, dependency) (switchgear_outbox_oldest_age_seconds) > 3600
        labels:
          severity: critical
        annotations:
          summary: A write for {{ $labels.dependency }} has been queued for {{ $value | humanizeDuration }}
          description: "`switchgear outbox list STORE` shows its latest problem. It may be behind a write in doubt, or belong to an operation that no process declares any more."
      - alert: SwitchgearOutboxNeedsDecision
        expr: max by (job, dependency) (switchgear_outbox_writes{state=~"dead|in-doubt"}) > 0
        labels:
          severity: critical
        annotations:
          summary: Writes for {{ $labels.dependency }} were refused for good, or are in doubt
          description: See them with `switchgear outbox list STORE` and `--state in-doubt` or `--state dead`. Ask {{ $labels.dependency }} whether it applied each, by its idempotency key. Drop those that it did, and retry the rest.
      - alert: SwitchgearOutboxDown
        expr: min by (job, dependency) (switchgear_outbox_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The outbox of {{ $labels.dependency }} can't be read
          description: Writes that need the outbox get errors, and none drain. Check its PostgreSQL server, or its SQLite file and disk.

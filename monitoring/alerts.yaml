# Add this file to rule_files in prometheus.yml. It needs Switchgear's metrics, scraped every minute or more often.

groups:
  - name: switchgear
    rules:
      - alert: SwitchgearCircuitOpened
        expr: |-
          count by (job, dependency, scope) (
            last_over_time(switchgear_last_incident_age_seconds{scope=~"dependency|key"}[5m]) < 300
            unless on (job, instance, dependency) sum by (job, instance, dependency) (switchgear_calls_total) == sum by (job, instance, dependency) (switchgear_calls_total offset 15m)
            unless on (job, instance, dependency) min_over_time(switchgear_shadow[5m]) == 1
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ if eq $labels.scope \"key\" }}A key's breaker{{ else }}The breaker{{ end }} of {{ $labels.dependency }} opened"
          description: Check the health and the latest deploys of {{ $labels.dependency }}. {{ if eq $labels.scope "key" }}That key's{{ else }}Its{{ end }} callers get fallbacks or errors until probes succeed, and the breaker then closes by itself. This alert ends 5 minutes after that.
      - alert: SwitchgearOperationOpened
        expr: |-
          count by (job, dependency, operation) (
            last_over_time(switchgear_last_incident_age_seconds{scope=~"operation"}[5m]) < 300
            unless on (job, instance, dependency, operation) sum by (job, instance, dependency, operation) (switchgear_calls_total) == sum by (job, instance, dependency, operation) (switchgear_calls_total offset 15m)
            unless on (job, instance, dependency) min_over_time(switchgear_shadow[5m]) == 1
          )
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The breaker of the {{ $labels.operation }} calls to {{ $labels.dependency }} opened
          description: "Only that operation is refused: {{ $labels.dependency }} answers the others. Check the latest deploys of that endpoint and of the code that calls it. The breaker closes by itself once probes succeed, and this alert ends 5 minutes after that."
      - alert: SwitchgearCircuitWouldHaveOpened
        expr: |-
          count by (job, dependency) (
            last_over_time(switchgear_last_incident_age_seconds{scope=~".+"}[5m]) < 300
            unless on (job, instance, dependency) sum by (job, instance, dependency) (switchgear_calls_total) == sum by (job, instance, dependency) (switchgear_calls_total offset 15m)
            and on (job, instance, dependency) min_over_time(switchgear_shadow[5m]) == 1
          )
        labels:
          severity: warning
        annotations:
          summary: A breaker of {{ $labels.dependency }} would have opened; it is in shadow, so nothing was refused
          description: "Check the health of {{ $labels.dependency }}. If it was well, the settings are too eager: run `switchgear tune` on a recent log before you turn shadow off. switchgear_shadow_refusals_total counts the calls that would have been refused."
      - alert: SwitchgearCircuitStuckOpen
        expr: |-
          count by (job, dependency) (
            max_over_time(switchgear_state{state="closed"}[30m]) == 0 and switchgear_state{state="closed"} offset 30m
            and ignoring (state, from, to) (increase(switchgear_transitions_total{from="half-open", to="open"}[5m]) > 0 or switchgear_state{state="open"} > 0)
            unless ignoring (state) (max_over_time(switchgear_shadow[30m]) == 1 or max_over_time(switchgear_forced{state="open"}[30m]) == 1)
          )
        labels:
          severity: critical
        annotations:
          summary: The breaker of {{ $labels.dependency }} has not closed for 30 minutes, on {{ $value }} instance(s)
          description: Its probes keep failing, so call the owners of {{ $labels.dependency }}. If it is well for others, check this service's network and credentials, and whether its timeouts or breaker.slow are below its latency.
      - alert: SwitchgearCircuitFlapping
        expr: |-
          max by (job, dependency) (
            increase(switchgear_transitions_total{from="closed", to="open"}[15m]) > 2.5
            and ignoring (from, to) increase(switchgear_trips_total[15m]) > 2.5
            unless ignoring (from, to) max_over_time(switchgear_shadow[15m]) == 1
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The breaker of {{ $labels.dependency }} has kept closing and opening again for 30 minutes
          description: "{{ $labels.dependency }} passes its probes but not the full load, or fails about as often as it takes to open the breaker. Give it capacity. For a fixed breaker, run `switchgear tune` on a recent log."
      - alert: SwitchgearCircuitLeftForced
        expr: max by (job, dependency) (switchgear_forced > 0 or switchgear_keys_forced > 0)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dependency }}, or one of its keys, has been forced open or closed for an hour"
          description: Forced open, its calls are refused and its queued writes wait. Forced closed, no breaker protects its callers. The status page shows which. When the need has passed, call release() or take `force` out of its settings.
      - alert: SwitchgearKeyStuckOpen
        expr: max by (job, dependency) (switchgear_keys_longest_open_seconds > 1800 unless on (job, instance, dependency) switchgear_shadow == 1)
        labels:
          severity: warning
        annotations:
          summary: A key of {{ $labels.dependency }} has not closed for {{ $value | humanizeDuration }}
          description: That host, shard or tenant keeps failing its probes, and its calls are refused. To see which it is, use keys(), the status page with showKeys, or switchgear_key_state with keyLabels.
      - alert: SwitchgearRateLimited
        expr: |-
          sum by (job, dependency) (increase(switchgear_refusals_total{reason="rate-limit"}[3m])) >= 10
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dependency }} is limiting or shedding load, and calls over the rate that it accepts are refused"
          description: "It answers 429 or 503 to more calls than that, so the breaker stays closed and sends only what is accepted. switchgear_rate_limit_per_second is that rate. Ask its owners for more quota or capacity, or send less: cache, batch, or slow down bulk jobs. More instances of this service won't help."
      - alert: SwitchgearOverloaded
        expr: |-
          sum by (job, dependency) (increase(switchgear_refusals_total{reason="bulkhead-full"}[3m])) >= 10
          and count by (job, dependency) (min_over_time(switchgear_bulkhead_limit[3m]) < switchgear_bulkhead_max)
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dependency }} is overloaded, and calls that it could not answer in time are refused"
          description: Its latency grows with the load, so the breaker stays closed and only switchgear_bulkhead_limit calls run at once. Give {{ $labels.dependency }} more capacity, or send less. Raising bulkhead.max or adding instances of this service won't help.
      - alert: SwitchgearHighFailureRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_calls_total{outcome="failure"}[5m])) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m])), 1) > 0.1
          and sum by (job, dependency, operation) (increase(switchgear_calls_total{outcome="failure"}[5m])) >= 5
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname=~"SwitchgearRateLimited|SwitchgearOverloaded", alertstate="firing"}
          unless on (job, dependency, operation) ALERTS{alertname="SwitchgearOperationOpened", alertstate="firing"}
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} fail"
          description: "Check the health of {{ $labels.dependency }}. A breaker stays closed while most calls succeed. If it is down and a fixed breaker has stayed closed without being forced, the calls are too few for breaker.window: use a window of calls, or run `switchgear tune` on a recent log."
      - alert: SwitchgearHighFallbackRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_fallbacks_total[5m]) unless on (job, instance, dependency) max_over_time(switchgear_forced{state="open"}[5m]) == 1) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m]) unless on (job, instance, dependency) max_over_time(switchgear_forced{state="open"}[5m]) == 1), 1) > 0.1
          and sum by (job, dependency, operation) (increase(switchgear_fallbacks_total[5m]) unless on (job, instance, dependency) max_over_time(switchgear_forced{state="open"}[5m]) == 1) >= 5
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname=~"SwitchgearRateLimited|SwitchgearOverloaded", alertstate="firing"}
          unless on (job, dependency, operation) ALERTS{alertname="SwitchgearOperationOpened", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="key", alertstate="firing"}
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} end in a fallback"
          description: Users get stale, queued or default answers, or errors. switchgear_fallbacks_total shows which, and switchgear_calls_total shows whether calls fail or are refused.
      - alert: SwitchgearHighTimeoutRate
        expr: |-
          clamp_max(sum by (job, dependency, operation) (increase(switchgear_timeouts_total[5m])) / sum by (job, dependency, operation) (increase(switchgear_calls_total[5m])), 1) > 0.05
          and sum by (job, dependency, operation) (increase(switchgear_timeouts_total[5m])) >= 5
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname=~"SwitchgearRateLimited|SwitchgearOverloaded", alertstate="firing"}
          unless on (job, dependency, operation) ALERTS{alertname="SwitchgearOperationOpened", alertstate="firing"}
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.operation }} calls to {{ $labels.dependency }} time out"
          description: "See the phase in switchgear_timeouts_total: connect points to the network, read and total to {{ $labels.dependency }}, and deadline to the caller's own budget. If the latency is normal now, run `switchgear tune` on a recent log."
      - alert: SwitchgearRetryBudgetExhausted
        expr: |-
          sum by (job, dependency) (increase(switchgear_retries_total{outcome="over-budget"}[3m])) >= 5
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname=~"SwitchgearRateLimited|SwitchgearOverloaded", alertstate="firing"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Calls to {{ $labels.dependency }} have failed more often than the retry budget covers, for 15 minutes
          description: Failures that a retry would hide now reach callers. Check the health of {{ $labels.dependency }}. Raise retry.budget only if it has the capacity for more calls.
      - alert: SwitchgearBulkheadSaturated
        expr: |-
          (max by (job, dependency) (min_over_time(switchgear_bulkhead_active[2m]) / switchgear_bulkhead_max unless switchgear_shadow == 1) >= 0.9
          or sum by (job, dependency) (increase(switchgear_refusals_total{reason="bulkhead-full"}[3m])) >= 10)
          unless on (job, dependency) ALERTS{alertname="SwitchgearCircuitOpened", scope="dependency", alertstate="firing"}
          unless on (job, dependency) ALERTS{alertname=~"SwitchgearRateLimited|SwitchgearOverloaded", alertstate="firing"}
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: The bulkhead of {{ $labels.dependency }} is full or nearly so
          description: "If {{ $labels.dependency }} has slowed down, mend that: the bulkhead is doing its job. If traffic has grown, raise bulkhead.max or add instances."
      - alert: SwitchgearFleetDisconnected
        expr: count by (job, dependency) (avg_over_time(switchgear_fleet_connected[2m]) <= 0.5)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} instance(s) can't share the state of {{ $labels.dependency }} through Redis"
          description: "No call is affected: each of them decides alone, and sends its own probes. Check Redis and the network to it."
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
        expr: max by (job, dependency) (switchgear_outbox_oldest_age_seconds unless on (job, instance, dependency) max_over_time(switchgear_forced{state="open"}[15m]) == 1) > 3600
        labels:
          severity: critical
        annotations:
          summary: A write for {{ $labels.dependency }} has been queued for {{ $value | humanizeDuration }}
          description: "`switchgear outbox list STORE` shows its latest problem. It may be behind a write in doubt, or the upstream may be refusing every write."
      - alert: SwitchgearOutboxNeedsDecision
        expr: max by (job, dependency) (switchgear_outbox_writes{state=~"dead|in-doubt"}) > 0
        labels:
          severity: critical
        annotations:
          summary: Writes for {{ $labels.dependency }} were refused for good, or are in doubt
          description: See them with `switchgear outbox list STORE` and `--state in-doubt` or `--state dead`. Ask {{ $labels.dependency }} whether it applied each, by its idempotency key. Drop those that it did, and retry the rest.
      - alert: SwitchgearOutboxOrphaned
        expr: max by (job, dependency) (switchgear_outbox_orphaned_writes) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: The outbox of {{ $labels.dependency }} holds writes that no running process can send
          description: "`switchgear outbox list STORE` names their operation. If it was renamed, hand them over with `switchgear outbox reassign`."
      - alert: SwitchgearOutboxDown
        expr: min by (job, dependency) (switchgear_outbox_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The outbox of {{ $labels.dependency }} can't be read
          description: Writes that need the outbox get errors, and none drain. Check its PostgreSQL server, or its SQLite file and disk.

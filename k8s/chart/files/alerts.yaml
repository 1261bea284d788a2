# The rules expect the labels job="arda", namespace, pod and container (the service's name).
# docs/operations.md has the remediation for each alert.
groups:
  - name: arda
    rules:
      - alert: ArdaServiceDown
        expr: >-
          absent(up{job="arda", container="roster"} == 1) or absent(up{job="arda", container="naming"} == 1)
          or absent(up{job="arda", container="messaging"} == 1) or absent(up{job="arda", container="delivery"} == 1)
          or absent(up{job="arda", container="blob"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of one of Arda's services answers.
      - alert: ArdaRedisUnreachable
        expr: max by (namespace, container) (arda_redis_up{job="arda"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.container }} reaches its Redis.
      - alert: ArdaRedisUnsafe
        expr: min by (namespace) (arda_redis_safe{job="arda"}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Redis is not durable or may evict keys, so accepted messages can be lost.
      - alert: ArdaRedisFilling
        expr: max by (namespace) (arda_redis_fullness_ratio{job="arda"}) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Redis is {{ $value | humanizePercentage }} full, and dropping delivered bodies has not helped.
      - alert: ArdaRedisFull
        expr: max by (namespace) (arda_redis_fullness_ratio{job="arda"}) > 0.9
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Redis is so full that new messages are refused.
      - alert: ArdaQuotaNear
        expr: max by (namespace) (arda_senders_near_quota{job="arda"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Waiting messages and open tasks take over 80% of the quota of {{ $value }} hosts or tokens.
      - alert: ArdaRecordsEvicted
        expr: sum by (namespace) (increase(arda_evicted_records_total{job="arda"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Redis is so full that records and idempotency keys are deleted before retention.
      - alert: ArdaBlobDiskFilling
        expr: min by (namespace) (arda_blob_free_bytes{job="arda"}) < 1024 ^ 3
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The volume for attachments has only {{ $value | humanize1024 }}B free.
      - alert: ArdaOutboxStuck
        expr: max by (namespace) (arda_outbox_lag_seconds{job="arda"}) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Accepted messages have not reached delivery for {{ $value | humanizeDuration }}.
      - alert: ArdaCallsFailing
        expr: >-
          sum by (namespace, container) (rate(arda_calls_total{job="arda", reason=~"INTERNAL|UNAVAILABLE|TIMED_OUT"}[5m]))
          / sum by (namespace, container) (rate(arda_calls_total{job="arda"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of the calls to {{ $labels.container }} fail.'
      - alert: ArdaReplicaSaturated
        expr: rate(process_cpu_seconds_total{job="arda"}[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pod }} uses all of the one core that it can.'
      - alert: ArdaDeliveriesFailing
        expr: >-
          sum by (namespace) (increase(arda_messages_total{job="arda", event="failed"}[15m])) > 10
          and sum by (namespace) (increase(arda_messages_total{job="arda", event="failed"}[15m]))
          > 0.05 * sum by (namespace) (increase(arda_messages_total{job="arda", event="queued"}[15m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than one message in twenty ends uncertain or not delivered.
      - alert: ArdaHostsDropped
        expr: >-
          max by (namespace) (arda_hosts{job="arda", connected="true"})
          < 0.5 * max by (namespace) (arda_hosts{job="arda", connected="true"} offset 15m >= 10)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Fewer than half of the hosts of a quarter of an hour ago are connected.
      - alert: ArdaCertificateExpiring
        expr: min by (namespace, file) (arda_certificate_expiry_timestamp_seconds{job="arda"}) - time() < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The internal {{ $labels.file }} ends in {{ $value | humanizeDuration }}.

# For `promtool test rules`. A healthy mesh fires no alert, and each fault fires its own.
rule_files: [../../../../k8s/chart/files/alerts.yaml]
tests:
  - name: a healthy mesh whose faults start after 20 minutes
    interval: 1m
    input_series:
      - { series: 'up{job="arda", container="roster"}', values: 1x90 }
      - { series: 'up{job="arda", container="naming"}', values: 1x20 0x70 }
      - { series: 'up{job="arda", container="messaging"}', values: 1x90 }
      - { series: 'up{job="arda", container="delivery"}', values: 1x90 }
      - { series: 'up{job="arda", container="blob"}', values: 1x90 }
      - { series: 'arda_blob_free_bytes{job="arda"}', values: 5000000000x20 300000000x70 }
      - { series: 'arda_redis_up{job="arda", container="roster"}', values: 1x20 0x70 }
      - { series: 'arda_redis_safe{job="arda"}', values: 1x20 0x70 }
      - { series: 'arda_redis_fullness_ratio{job="arda"}', values: 0.76x20 0.95x70 }
      - { series: 'arda_senders_near_quota{job="arda"}', values: 0x20 1x70 }
      - { series: 'arda_evicted_records_total{job="arda"}', values: 0x20 100+100x70 }
      - { series: 'arda_outbox_lag_seconds{job="arda"}', values: 1x20 60x70 }
      - { series: 'arda_calls_total{job="arda", reason="OK"}', values: 0+100x90 }
      - { series: 'arda_calls_total{job="arda", reason="UNAVAILABLE"}', values: 0+1x20 20+50x70 }
      - { series: 'process_cpu_seconds_total{job="arda"}', values: 0+30x20 660+60x70 }
      - { series: 'arda_messages_total{job="arda", event="queued"}', values: 0+100x90 }
      - { series: 'arda_messages_total{job="arda", event="failed"}', values: 0+1x20 20+50x70 }
      - { series: 'arda_hosts{job="arda", connected="true"}', values: 40x30 5x60 }
      - { series: 'arda_certificate_expiry_timestamp_seconds{job="arda"}', values: 9000000x20 86400x70 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }
      - expr: count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="ArdaServiceDown"}', value: 1 }
          - { labels: '{alertname="ArdaBlobDiskFilling"}', value: 1 }
          - { labels: '{alertname="ArdaRedisUnreachable"}', value: 1 }
          - { labels: '{alertname="ArdaRedisUnsafe"}', value: 1 }
          - { labels: '{alertname="ArdaRedisFilling"}', value: 1 }
          - { labels: '{alertname="ArdaRedisFull"}', value: 1 }
          - { labels: '{alertname="ArdaQuotaNear"}', value: 1 }
          - { labels: '{alertname="ArdaRecordsEvicted"}', value: 1 }
          - { labels: '{alertname="ArdaOutboxStuck"}', value: 1 }
          - { labels: '{alertname="ArdaCallsFailing"}', value: 1 }
          - { labels: '{alertname="ArdaReplicaSaturated"}', value: 1 }
          - { labels: '{alertname="ArdaDeliveriesFailing"}', value: 1 }
          - { labels: '{alertname="ArdaHostsDropped"}', value: 1 }
          - { labels: '{alertname="ArdaCertificateExpiring"}', value: 1 }

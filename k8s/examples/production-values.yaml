# A large installation: the Gateway API, cert-manager, existing Secrets, an external Redis and a bucket.
# These values supply every token and certificate, so the chart runs no bootstrap Job.
image:
  repository: registry.example.com/arda
host: arda.example.com

frontDoor:
  kind: gateway
  gateway:
    className: envoy
  tls:
    issuerRef: { kind: ClusterIssuer, name: public }
tls:
  issuerRef: { kind: ClusterIssuer, name: internal }
  trustConfigMap: internal-authorities
secretName: arda-tokens

redis:
  external:
    secretName: arda-redis-urls
    separate: [delivery]
    caSecretName: redis-authority

blob:
  s3: { bucket: example-arda, region: eu-west-1, secretName: arda-bucket }

defaults:
  replicas: 3
components:
  delivery:
    autoscaling: { maxReplicas: 16 }

networkPolicy:
  frontDoor:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: envoy-gateway-system } }
  monitoring:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
  egress:
    # Redis and Sentinel, inside or outside the cluster. To restrict the address, add `to: [{ ipBlock: { cidr: … } }]`.
    - ports: [{ port: 6379, endPort: 6380 }, { port: 26379 }]
    # The bucket.
    - ports: [{ port: 443 }]
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
      ports: [{ port: 4318 }]

monitoring:
  labels: { release: prometheus }
tracing:
  url: http://collector.monitoring:4318/v1/traces

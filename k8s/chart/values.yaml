# docs/operations.md explains these values by task.

image:
  # The repository to which you pushed the image that k8s/Dockerfile builds.
  repository: arda
  # Default: the chart's appVersion.
  tag: ''
  # sha256:…, which takes precedence over `tag`.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# The prefix of every object's name. Set it before the first install: a new prefix means new tokens, CAs and storage.
fullnameOverride: ''
# Labels for every rendered object and every pod.
commonLabels: {}
# Omits user and group ids, which OpenShift assigns. Implied if the cluster serves security.openshift.io/v1.
openShift: false

# The hostname that daemons and tools connect to, on port 443. Enrolled hosts store it, so do not change it later.
host: arda.example.com
# The dashboard's hostname. Default: console.HOST.
consoleHost: ''

frontDoor:
  # ingress (Traefik or ingress-nginx), gateway, alb (AWS), or none if you route to the Services yourself.
  kind: ingress
  ingress:
    # Default: the cluster's default class, or alb if that is the kind.
    className: ''
    annotations: {}
  gateway:
    # Set either the class of a Gateway for the chart to create, or existing Gateways to attach to.
    className: ''
    parentRefs: []
    # The appProtocol of the gRPC Services. Default: grpc if className starts with istio, otherwise https.
    appProtocol: ''
  tls:
    # The names of the CAs to generate. The first signs the certificate, and invites pin it.
    authorities: [first]
    # Set either of these to use your own certificate instead.
    secretName: ''
    issuerRef: {} # For cert-manager, such as {kind: ClusterIssuer, name: letsencrypt}.
    # With your own certificate: a ConfigMap whose ca.crt invites pin. Empty means the hosts' system trust store.
    caConfigMap: ''

# TLS inside the cluster. Daemons and tools never see this certificate.
tls:
  # The names of the CAs to generate. The first signs the certificate, and all are trusted.
  authorities: [first]
  # Set either of these to use your own certificate instead. The Secret needs tls.crt, tls.key and ca.crt.
  secretName: ''
  issuerRef: {} # For cert-manager.
  # A ConfigMap whose ca.crt is trusted instead of the Secret's. It can hold two CAs during a rotation.
  trustConfigMap: ''

# An existing Secret with admin-token, service-token, console-secret and, for the bundled Redis, redis-password.
# If empty, they are generated at the first install.
secretName: ''

# The mesh's policy: `rules` and `groups`, as in docs/policy.md. While it is set, `ardactl policy apply` is refused.
# Such as {rules: [{from: contractors, to: production, action: deny}]}. To remove every rule, set {rules: []}.
policy: {}

# Single sign-on and workload identity. docs/identity.md describes an issuer and its rules.
identity:
  issuers: []
  # A Secret whose keys `clientSecretFile` and `caFile` can name.
  secretName: ''

redis:
  external:
    # A Secret whose key `url` is the Redis URL, with its user and password. Setting it removes the bundled Redis.
    secretName: ''
    # Services that have their own Redis. Each URL is under the service's name in that Secret.
    separate: []
    # A Secret whose ca.crt is trusted for rediss://, instead of the system's CAs.
    caSecretName: ''
  # Also accepts podAnnotations, and overrides of the first group of `defaults`.
  bundled:
    image: redis:8.8
    # Keep this at half of the memory limit, because Redis forks to rewrite its files.
    maxmemory: 1gb
    resources:
      requests: { cpu: 250m, memory: 2Gi }
      limits: { memory: 2Gi }
    storage: 10Gi
    storageClassName: ''

# The content of attachments.
blob:
  # One replica stores it on a volume, unless s3.bucket is set.
  storage: 20Gi
  # Default: redis.bundled.storageClassName, or else the cluster's default class.
  storageClassName: ''
  # With a bucket, the service has replicas and autoscaling like the others.
  s3:
    bucket: ''
    # Default: arda/. Give each mesh its own.
    prefix: ''
    # The URL of an S3-compatible store. Empty means AWS.
    endpoint: ''
    # Default: us-east-1.
    region: ''
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Empty means the pod's own identity.
    secretName: ''

# Each entry of `components` can override these. Maps are merged, and lists are replaced.
defaults:
  # This group also applies to the bundled Redis and to the bootstrap Job, which has its own service account.
  podLabels: {}
  # An existing ServiceAccount. Its API token is mounted only in roster, for an issuer with `inCluster`.
  serviceAccountName: ''
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  # Merged into the pod's and the containers' security contexts, which meet the restricted Pod Security Standard.
  podSecurityContext: {}
  securityContext: {}

  # The minimum, if autoscaling is enabled.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 6
    # An absolute value, not a percentage of the request, because a process uses at most one core.
    targetCpu: 600m
  resources:
    requests: { cpu: 100m, memory: 192Mi }
    limits: { memory: 512Mi }
  # Variables from docs/settings.md: {ARDA_RETENTION: 3d}, or {NAME: {valueFrom: {secretKeyRef: …}}}.
  env: {}
  envFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  # Default: spread across nodes and zones where possible.
  topologySpreadConstraints: []
  service:
    annotations: {}

components:
  roster: {}
  naming: {}
  messaging:
    resources:
      requests: { cpu: 250m, memory: 384Mi }
      limits: { memory: 1Gi }
  delivery:
    resources:
      requests: { cpu: 250m, memory: 256Mi }
      limits: { memory: 1Gi }
  blob: {}
  console:
    autoscaling: { maxReplicas: 3 }
    resources:
      requests: { cpu: 50m }

# Use "[::]" in a cluster with IPv6 pods.
listenHost: 0.0.0.0
# How long a terminating pod keeps serving, while the front door and DNS remove its address.
lingerSeconds: 10

networkPolicy:
  enabled: true
  # The NetworkPolicy peers that may connect to port 7420 of the services and the console. Empty allows all.
  frontDoor: []
  # The peers that may read metrics.
  monitoring:
    - namespaceSelector: {}
  # Egress rules for an external Redis, a bucket, a trace collector and identity issuers. If this is empty, a pod that
  # uses one of them may connect anywhere.
  egress: []

monitoring:
  # Creates a PodMonitor and a PrometheusRule if the Prometheus Operator is installed.
  enabled: true
  # The labels by which your Prometheus selects them.
  labels: {}
  # The labels by which Grafana's sidecar selects the dashboard's ConfigMap.
  dashboardLabels: { grafana_dashboard: '1' }

tracing:
  # An OTLP/HTTP URL, such as http://collector.observability:4318/v1/traces. Empty disables tracing.
  url: ''
  sample: 10%

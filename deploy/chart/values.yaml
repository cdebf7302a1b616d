image:
  # Where you pushed the image that deploy/Dockerfile builds. Required.
  repository: ""
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

storage:
  # Where the coordinator keeps jobs and scratch, such as s3://bucket/state. Required, and one for each release.
  state: ""
  # The URLs under which jobs may read and write. At least one.
  allow: []
  # For S3. The endpoint is only for stores other than Amazon's.
  endpoint: ""
  region: ""
  # A Secret whose keys become variables of the coordinator and workers, such as AWS_ACCESS_KEY_ID and
  # AWS_SECRET_ACCESS_KEY. Leave it empty for workload identity.
  existingSecret: ""
  # For the coordinator and workers: a key file, say, or a shared disk.
  volumes: []
  volumeMounts: []

# Of the coordinator and workers. Its annotations bind a workload identity.
serviceAccount:
  create: true
  # Empty for the release's name.
  name: ""
  annotations: {}

# Bearer tokens on the API.
auth:
  enabled: true
  # A Secret with the key `token`, which schedules present. Empty to generate one.
  existingSecret: ""
  # Its key with the tokens that the coordinator accepts, one on each line.
  acceptedKey: token

# TLS on the API, and mutual TLS between the coordinator and workers.
tls:
  enabled: true
  # Secrets with tls.crt, tls.key and ca.crt. Empty to generate them.
  existingSecret: ""
  existingEngineSecret: ""
  # More DNS names for the API's generated certificate.
  extraNames: []

# Must be true before auth or tls can be turned off.
insecure: false

coordinator:
  maxRunning: 4
  maxQueued: 1000
  keep: 7d
  workerTimeout: 10s
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  threads: 2
  # Memory for rows. Keep it well under the limit below.
  memory: 2GiB
  resources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 4Gi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    # cpu, or queue: the coordinator's gauge of pending shards, which an adapter must serve as an external metric.
    metric: cpu
    targetCPUUtilization: 60
    queue:
      name: unskew_shards_pending
      # The labels that tell this release's series from another's.
      labels: {}
      shardsPerWorker: 64
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  nodeSelector: {}
  tolerations: []
  affinity: {}

networkPolicy:
  enabled: true
  # Who may reach the API besides schedules, as NetworkPolicy peers. By default, the pods of this namespace.
  clients:
    - podSelector: {}

# For every pod. Telemetry is set here, with the OTEL_* variables.
env: []
podLabels: {}
podAnnotations: {}
logFormat: json
# The size limit of /tmp, the only folder that a pod can write.
tmpSize: 10Gi

# Each becomes a CronJob. docs/kubernetes.md lists the fields.
#  - name: nightly
#    cron: "0 2 * * *"
#    source: s3://bucket/embeddings/{latest}/
#    out: s3://bucket/reports/nightly
#    args: [--label-column, gender]
#    failIf: ["delta(linear_probe/accuracy)>0.02"]
schedules: []

# The pods of schedules, which only submit a job and wait.
submitter:
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Required. It marks this cluster's servers, so it must never change.
clusterName: ""

# A Secret in the release's namespace with a read and write token of the Hetzner project.
auth:
  secretRef:
    name: hcloud-token
    key: token

# The Secrets that a userDataSecretRef may name, each as {namespace: ..., name: ...}.
# The provider can read no other.
userDataSecrets: []

settings:
  # location (fsn1), or datacenter (fsn1-dc14) as Hetzner's cloud controller writes it.
  zoneStyle: location
  # The part of a server type's advertised memory that the kubelet never sees.
  memoryOverheadPercent: 7.5
  refreshInterval: 5m
  userDataInterval: 1m
  actionPollInterval: 5s
  sweepInterval: 2m
  orphanGracePeriod: 10m
  joinWarningAfter: 5m
  soldOutFor: 5m
  logLevel: info
  # Karpenter's, such as {NodeRepair: true}.
  featureGates: {}
  # Place pods that have ResourceClaims.
  dynamicResources: false

# Karpenter's other flags, and more environment variables.
args: []
env: []

image:
  repository: ghcr.io/talward/talward-karpenter
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

serviceAccount:
  create: true
  name: talward-karpenter

# One leads, and the second takes over when the leader's node is down.
replicas: 2
podDisruptionBudget:
  enabled: true
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 1Gi}
priorityClassName: system-cluster-critical
podAnnotations: {}
nodeSelector: {}
topologySpreadConstraints: []
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
affinity:
  # On a node of its own making, it could delete the only place where it can run.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app.kubernetes.io/name: talward-karpenter}

metrics:
  port: 8080
healthProbe:
  port: 8081
# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  additionalLabels: {}

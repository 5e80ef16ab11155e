image:
  repository: ghcr.io/talward/talward-controller
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Access to the Talos API, which Managed profiles and repairs need. While it is off,
# the controller holds no Talos credentials, and no right to cordon, evict or read a Secret.
talos:
  enabled: false
  # A Secret with a talosconfig under the key "config". Default: the chart creates a
  # talos.dev ServiceAccount, and Talos keeps its Secret.
  existingSecret: ""

# NodeRepair and NodeRepairPolicy, which wipe a node's /var. Needs talos.enabled.
repair:
  enabled: false
  # What your own gates are about, and the controller may then list.
  # Such as [{apiGroups: [apps], resources: [statefulsets]}].
  gateResources: []
  # A ReadWriteMany claim for the snapshots of etcd that are taken before a control plane
  # is wiped. Without one they end with the pod.
  snapshotClaim: ""

controller:
  # One leads. The second takes over when the leader's node is the one that restarts.
  replicas: 2
  # How long to wait for each gate and step.
  timeout: 15m
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

# The DaemonSet that reports each node's huge pages and kubelet settings. Profiles need it.
agent:
  enabled: true
  # Grants get on nodes/configz. Without it, a profile's CPU settings stay unknown, and a
  # Managed one changes nothing.
  readKubelet: true
  kubeletPort: 10250
  # How often it looks, and how often it renews a report that has not changed. A report
  # is believed for three heartbeats.
  interval: 10s
  heartbeat: 1m
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 128Mi}
  priorityClassName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations:
    - {operator: Exists}

metrics:
  port: 8080
  # Needs the Prometheus Operator.
  serviceMonitor: false

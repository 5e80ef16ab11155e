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

metrics:
  port: 8080
  # Needs the Prometheus Operator.
  serviceMonitor: false

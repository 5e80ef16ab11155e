{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.serviceAccount.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karpenter.labels" . | nindent 4 }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: talward-karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karpenter.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: talward-karpenter}
  template:
    metadata:
      labels: {{- include "karpenter.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | quote }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector) }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints: {{ toJson .Values.topologySpreadConstraints }}
      containers:
        - name: karpenter
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ toJson .Values.args }}
          env:
            - name: HCLOUD_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson .Values.auth.secretRef }}
            - {name: CLUSTER_NAME, value: {{ .Values.clusterName | quote }}}
            - {name: LEADER_ELECTION_NAMESPACE, value: {{ .Release.Namespace | quote }}}
            - {name: METRICS_PORT, value: {{ .Values.metrics.port | quote }}}
            - {name: HEALTH_PROBE_PORT, value: {{ .Values.healthProbe.port | quote }}}
            {{- range $name, $value := omit .Values.settings "featureGates" "dynamicResources" }}
            - {name: {{ snakecase $name | upper }}, value: {{ quote $value }}}
            {{- end }}
            {{- $gates := list }}
            {{- range $name, $on := .Values.settings.featureGates }}
            {{- $gates = append $gates (printf "%s=%t" $name $on) }}
            {{- end }}
            - {name: FEATURE_GATES, value: {{ join "," $gates | quote }}}
            - {name: IGNORE_DRA_REQUESTS, value: {{ not .Values.settings.dynamicResources | quote }}}
            {{- if dig "limits" "memory" "" .Values.resources }}
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            - {name: probes, containerPort: {{ .Values.healthProbe.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: talward-karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karpenter.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: talward-karpenter}
{{- end }}

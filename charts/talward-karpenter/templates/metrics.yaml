apiVersion: v1
kind: Service
metadata:
  name: talward-karpenter-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "karpenter.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: talward-karpenter}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: talward-karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson (merge (include "karpenter.labels" . | fromYaml) .Values.serviceMonitor.additionalLabels) }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: talward-karpenter}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}

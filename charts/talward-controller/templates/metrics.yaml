apiVersion: v1
kind: Service
metadata:
  name: talward-controller-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: talward-controller
    {{- include "talward.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: talward-controller}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: talward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: talward-controller}
  endpoints:
    - port: metrics
{{- end }}

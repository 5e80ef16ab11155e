{{- if and .Values.talos.enabled (not .Values.talos.existingSecret) }}
# Talos answers with a Secret of the same name. Only os:admin may read or apply a config.
apiVersion: talos.dev/v1alpha1
kind: ServiceAccount
metadata:
  name: {{ include "talward.talosSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
spec:
  roles: [os:admin]
{{- end }}

{{/* The names are fixed: a cluster has one Karpenter. */}}

{{- define "karpenter.labels" -}}
app.kubernetes.io/name: talward-karpenter
app.kubernetes.io/part-of: talward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A Role and its binding. It takes the root, the name, the namespace and the rules. */}}
{{- define "karpenter.role" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $namespace := index . 2 -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "karpenter.labels" $root | nindent 4 }}
rules: {{- toYaml (slice . 3) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "karpenter.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "karpenter.subjects" $root }}
{{- end }}

{{- define "karpenter.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: {{ .Values.serviceAccount.name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

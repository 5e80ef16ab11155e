{{/* The names are fixed: the resources are cluster-wide, so a cluster has one controller. */}}

{{- define "talward.labels" -}}
app.kubernetes.io/part-of: talward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "talward.talosSecret" -}}
{{ .Values.talos.existingSecret | default "talward-controller-talos" }}
{{- end }}

{{/* The subjects of a binding for the controller. */}}
{{- define "talward.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: talward-controller, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{/* What the pods share. It takes the root and the pod's own values, and meets the restricted Pod Security level. */}}
{{- define "talward.pod" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
priorityClassName: {{ $own.priorityClassName | quote }}
nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") $own.nodeSelector) }}
tolerations: {{ toJson $own.tolerations }}
{{- end }}

{{- define "talward.container" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ toJson $own.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: probes}
{{- end }}

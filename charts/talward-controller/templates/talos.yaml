{{- if and .Values.talos.enabled (not .Values.talos.existingSecret) }}
{{- /* Helm's own error would not say what to do. The lookup tells a cluster from helm template. */}}
{{- if and (not (.Capabilities.APIVersions.Has "talos.dev/v1alpha1")) (lookup "v1" "Namespace" "" "kube-system") }}
{{- fail (printf "Talos grants pods no access yet. Add to the config of every control plane, and try again: {machine: {features: {kubernetesTalosAPIAccess: {enabled: true, allowedRoles: ['os:admin'], allowedKubernetesNamespaces: [%q]}}}}" .Release.Namespace) }}
{{- end }}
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

{{- $gates := .Values.settings.featureGates -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-karpenter
  labels: {{- include "karpenter.labels" . | nindent 4 }}
rules:
  # To work out where pods fit.
  - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattachments], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  # To register, drain and remove Nodes.
  - {apiGroups: [""], resources: [nodes], verbs: [patch, update, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # Its own resources.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodeclaims/finalizers, nodepools/status, nodepools/finalizers], verbs: [patch, update]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses], verbs: [get, list, watch, patch]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses/status], verbs: [patch]}
  # To ask whether a join token works, without reading its Secret.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  {{- if $gates.NodeOverlay }}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [get, list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays/status], verbs: [patch, update]}
  {{- end }}
  {{- if $gates.CapacityBuffer }}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch, update]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  {{- end }}
  {{- if .Values.settings.dynamicResources }}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: talward-karpenter
  labels: {{- include "karpenter.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-karpenter}
{{ include "karpenter.subjects" . }}

{{- /* A right to create cannot be limited by name. */}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{ include "karpenter.role" (list . "talward-karpenter-leader" .Release.Namespace
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list "karpenter-leader-election")) $leases)) }}

{{ include "karpenter.role" (list . "talward-karpenter-cluster-ca" "kube-system"
  (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list "kube-root-ca.crt") "verbs" (list "get"))) }}

{{- $names := dict }}
{{- range .Values.userDataSecrets }}
{{- $_ := set $names .namespace (append (get $names .namespace | default list) .name) }}
{{- end }}
{{- range $namespace, $secrets := $names }}
{{ include "karpenter.role" (list $ "talward-karpenter-user-data" $namespace
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (uniq $secrets) "verbs" (list "get"))) }}
{{- end }}

{{- if and .Values.repair.enabled (not .Values.talos.enabled) }}
{{- fail "repair.enabled needs talos.enabled=true" }}
{{- end }}
# Without repair.enabled the controller only refuses a NodeRepair, so that none lies in wait.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-controller-repair
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [talward.dev], resources: [noderepairs, noderepairpolicies], verbs: [get, list, watch]}
  - {apiGroups: [talward.dev], resources: [noderepairs/status, noderepairpolicies/status], verbs: [patch]}
  # For the finalizer.
  - {apiGroups: [talward.dev], resources: [noderepairs], verbs: [patch]}
  {{- if .Values.repair.enabled }}
  - {apiGroups: [talward.dev], resources: [noderepairs], verbs: [create, delete]}
  # Whether a wiped node's bootstrap token would let it join again. This spares the right to read kube-system's Secrets.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  {{- range .Values.repair.gateResources }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: talward-controller-repair
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-controller-repair}
{{ include "talward.subjects" . }}
{{- if .Values.repair.enabled }}
---
# The record of past repairs. RBAC cannot limit create to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: talward-controller-repair
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [talward-repairs], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: talward-controller-repair
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: talward-controller-repair}
{{ include "talward.subjects" . }}
---
# Bind this to grant the right to wipe any node's /var. It is bound to nobody, and is part of no other role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-node-repairer
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [talward.dev], resources: [noderepairs], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [talward.dev], resources: [noderepairpolicies], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
{{- end }}

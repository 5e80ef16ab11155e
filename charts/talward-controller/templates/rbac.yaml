# What the controller may do in every install.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-controller
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  # For the marks of profiles. Without Talos access, the policy talward-controller allows nothing else.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [talward.dev], resources: [nodeprofiles], verbs: [get, list, watch]}
  - {apiGroups: [talward.dev], resources: [nodeprofiles/status], verbs: [update]}
  - {apiGroups: [talward.dev], resources: [nodereports], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: talward-controller
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-controller}
{{ include "talward.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: talward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [talward-controller], verbs: [get, update]}
  {{- if .Values.talos.enabled }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "talward.talosSecret" . | quote }}], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: talward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: talward-controller}
{{ include "talward.subjects" . }}

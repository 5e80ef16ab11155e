{{- if .Values.talos.enabled }}
# What it takes to take a node down safely, for a Managed profile or a repair.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-controller-operate
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  # Cordon and drain.
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  # The storage gates. One that is denied its facts is shut, even where that storage is not installed.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rook-ceph-pdbstatemap, rook-ceph-mon-endpoints], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
  - {apiGroups: [ceph.rook.io], resources: [cephclusters, cephblockpools, cephfilesystems, cephobjectstores, cephobjectzones], verbs: [list]}
  - {apiGroups: [longhorn.io], resources: [volumes, replicas, nodes], verbs: [list]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: talward-controller-operate
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-controller-operate}
{{ include "talward.subjects" . }}
---
# The lock and the journal, which the command line shares. RBAC cannot limit create to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: talward-controller-operate
  namespace: kube-system
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [talward], verbs: [get, update, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [talward-journal], verbs: [get, patch]}
---
# The kubelets' heartbeats.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: talward-controller-operate
  namespace: kube-node-lease
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
{{- range list "kube-system" "kube-node-lease" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: talward-controller-operate
  namespace: {{ . }}
  labels: {{- include "talward.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: talward-controller-operate}
{{ include "talward.subjects" $ }}
{{- end }}
{{- end }}

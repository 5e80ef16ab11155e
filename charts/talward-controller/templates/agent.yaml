{{- if .Values.agent.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: talward-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: talward-agent
  labels: {{- include "talward.labels" . | nindent 4 }}
rules:
  # The policy talward-agent narrows this to the report of the agent's own node.
  - {apiGroups: [talward.dev], resources: [nodereports], verbs: [create, patch]}
  {{- if .Values.agent.readKubelet }}
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: talward-agent
  labels: {{- include "talward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-agent}
subjects:
  - {kind: ServiceAccount, name: talward-agent, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: talward-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: talward-agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: talward-agent
        {{- include "talward.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.agent.podAnnotations }}
    spec:
      serviceAccountName: talward-agent
      {{- include "talward.pod" (list . .Values.agent) | nindent 6 }}
      containers:
        - name: agent
          args:
            - agent
            - --node=$(NODE_NAME)
            - --kubelet-host=$(HOST_IP)
            - --kubelet-port={{ .Values.agent.kubeletPort }}
            - --interval={{ .Values.agent.interval }}
            - --heartbeat={{ .Values.agent.heartbeat }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports:
            - {name: probes, containerPort: 8081}
          {{- include "talward.container" (list . .Values.agent) | nindent 10 }}
{{- end }}

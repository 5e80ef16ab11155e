apiVersion: v1
kind: ServiceAccount
metadata:
  name: talward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: talward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "talward.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: talward-controller}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: talward-controller
        {{- include "talward.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.controller.podAnnotations }}
    spec:
      serviceAccountName: talward-controller
      {{- include "talward.pod" (list . .Values.controller) | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: talward-controller}
      containers:
        - name: controller
          args:
            - --namespace={{ .Release.Namespace }}
            - --metrics-address=:{{ .Values.metrics.port }}
            - --timeout={{ .Values.controller.timeout }}
            {{- if .Values.talos.enabled }}
            - --talos-secret={{ include "talward.talosSecret" . }}
            {{- end }}
            {{- if .Values.repair.enabled }}
            - --repair
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            - {name: probes, containerPort: 8081}
          {{- include "talward.container" (list . .Values.controller) | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.repair.enabled }}
            - {name: snapshots, mountPath: /tmp/snapshots}
            {{- end }}
      volumes:
        {{- if .Values.repair.snapshotClaim }}
        - {name: snapshots, persistentVolumeClaim: {claimName: {{ .Values.repair.snapshotClaim | quote }}}}
        {{- else if .Values.repair.enabled }}
        - {name: snapshots, emptyDir: {}}
        {{- end }}
        # In memory, so that it works on a node whose disk is full.
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}

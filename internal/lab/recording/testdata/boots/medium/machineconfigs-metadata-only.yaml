---
metadata:
    namespace: config
    type: MachineConfigs.config.talos.dev
    id: v1alpha1
    version: 1
    owner:
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
    annotations:
        talos.dev/yaml-spec: 1

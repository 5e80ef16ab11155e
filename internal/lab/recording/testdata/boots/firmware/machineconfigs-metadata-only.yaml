---
metadata:
    namespace: config
    type: MachineConfigs.config.talos.dev
    id: persistent
    version: 1
    owner:
    phase: running
    created: 2026-12-31T07:50:16Z
    updated: 2026-12-31T07:50:16Z
    annotations:
        talos.dev/yaml-spec: 1
---
metadata:
    namespace: config
    type: MachineConfigs.config.talos.dev
    id: v1alpha1
    version: 2
    owner:
    phase: running
    created: 2026-12-31T07:46:00Z
    updated: 2026-12-31T07:50:16Z
    annotations:
        talos.dev/yaml-spec: 1

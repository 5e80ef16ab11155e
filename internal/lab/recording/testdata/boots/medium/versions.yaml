---
metadata:
    namespace: runtime
    type: Versions.runtime.talos.dev
    id: version
    version: 1
    owner: runtime.VersionController
    phase: running
    created: 2026-12-31T07:55:53Z
    updated: 2026-12-31T07:55:53Z
spec:
    name: Talos
    version: v1.13.9

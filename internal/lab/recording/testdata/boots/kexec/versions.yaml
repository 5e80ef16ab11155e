---
metadata:
    namespace: runtime
    type: Versions.runtime.talos.dev
    id: version
    version: 1
    owner: runtime.VersionController
    phase: running
    created: 2026-12-31T07:42:52Z
    updated: 2026-12-31T07:42:52Z
spec:
    name: Talos
    version: v1.13.9

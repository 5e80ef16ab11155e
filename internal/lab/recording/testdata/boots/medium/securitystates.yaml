---
metadata:
    namespace: runtime
    type: SecurityStates.talos.dev
    id: securitystate
    version: 1
    owner: runtime.SecurityStateController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:55:56Z
spec:
    secureBoot: false

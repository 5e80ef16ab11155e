---
metadata:
    namespace: network
    type: TimeServerStatuses.net.talos.dev
    id: timeservers
    version: 2
    owner: network.TimeServerSpecController
    phase: running
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:46:00Z
spec:
    timeServers:
        - 192.0.2.1

---
metadata:
    namespace: network
    type: TimeServerStatuses.net.talos.dev
    id: timeservers
    version: 2
    owner: network.TimeServerSpecController
    phase: running
    created: 2026-12-31T07:42:52Z
    updated: 2026-12-31T07:43:07Z
spec:
    timeServers:
        - 192.0.2.1

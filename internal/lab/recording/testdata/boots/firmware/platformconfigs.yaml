---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: active
    version: 2
    owner: network.PlatformConfigController
    phase: running
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:46:00Z
spec:
    addresses: []
    links: []
    routes: []
    hostnames: []
    resolvers: []
    timeServers: []
    operators: []
    externalIPs: []
    metadata:
        platform: metal
        instanceId: fc469601-88d0-484c-8fcd-667566d879dc
---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: cached
    version: 1
    owner: network.PlatformConfigLoadController
    phase: running
    created: 2026-12-31T07:45:54Z
    updated: 2026-12-31T07:45:54Z
spec:
    addresses: []
    links: []
    routes: []
    hostnames: []
    resolvers: []
    timeServers: []
    operators: []
    externalIPs: []
    metadata:
        platform: metal
        instanceId: fc469601-88d0-484c-8fcd-667566d879dc

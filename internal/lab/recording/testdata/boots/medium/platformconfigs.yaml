---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: active
    version: 2
    owner: network.PlatformConfigController
    phase: running
    created: 2026-12-31T07:55:53Z
    updated: 2026-12-31T07:56:12Z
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
        instanceId: 241d10c7-a84f-425e-abeb-b39401c2f126
---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: cached
    version: 1
    owner: network.PlatformConfigLoadController
    phase: running
    created: 2026-12-31T07:56:00Z
    updated: 2026-12-31T07:56:00Z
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
        instanceId: 241d10c7-a84f-425e-abeb-b39401c2f126

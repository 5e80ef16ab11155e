---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: active
    version: 2
    owner: network.PlatformConfigController
    phase: running
    created: 2026-12-31T07:42:51Z
    updated: 2026-12-31T07:43:07Z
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
        instanceId: 6cc1b509-68ae-478d-bd5b-3b1b7b361072
---
metadata:
    namespace: network
    type: PlatformConfigs.net.talos.dev
    id: cached
    version: 1
    owner: network.PlatformConfigLoadController
    phase: running
    created: 2026-12-31T07:42:56Z
    updated: 2026-12-31T07:42:56Z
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
        instanceId: 6cc1b509-68ae-478d-bd5b-3b1b7b361072

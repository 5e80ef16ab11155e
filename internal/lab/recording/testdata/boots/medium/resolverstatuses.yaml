---
metadata:
    namespace: network
    type: ResolverStatuses.net.talos.dev
    id: resolvers
    version: 2
    owner: network.ResolverSpecController
    phase: running
    created: 2026-12-31T07:55:55Z
    updated: 2026-12-31T07:56:13Z
spec:
    dnsServers:
        - 192.0.2.1
    searchDomains: []

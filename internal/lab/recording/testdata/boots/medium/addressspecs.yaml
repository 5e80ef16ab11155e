---
metadata:
    namespace: network-config
    type: AddressSpecs.net.talos.dev
    id: default/lo/127.0.0.1/8
    version: 1
    owner: network.AddressConfigController
    phase: running
    created: 2026-12-31T07:55:53Z
    updated: 2026-12-31T07:55:53Z
spec:
    address: 127.0.0.1/8
    linkName: lo
    family: inet4
    scope: host
    flags: permanent
    layer: default
---
metadata:
    namespace: network-config
    type: AddressSpecs.net.talos.dev
    id: dhcp4/enp0s1/enp0s1/192.0.2.11/24
    version: 1
    owner: network.OperatorSpecController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    address: 192.0.2.11/24
    linkName: enp0s1
    family: inet4
    scope: global
    flags: permanent
    priority: 1024
    layer: operator
---
metadata:
    namespace: network-config
    type: AddressSpecs.net.talos.dev
    id: operator/lo/169.254.116.108/32
    version: 1
    owner: network.HostDNSConfigController
    phase: running
    created: 2026-12-31T07:56:14Z
    updated: 2026-12-31T07:56:14Z
spec:
    address: 169.254.116.108/32
    linkName: lo
    family: inet4
    scope: host
    flags: permanent
    layer: operator

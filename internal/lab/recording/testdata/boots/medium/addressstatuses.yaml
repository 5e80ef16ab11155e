---
metadata:
    namespace: network
    type: AddressStatuses.net.talos.dev
    id: enp0s1/192.0.2.11/24
    version: 1
    owner: network.AddressStatusController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    address: 192.0.2.11/24
    linkIndex: 2
    linkName: enp0s1
    family: inet4
    scope: global
    flags: permanent
    priority: 1024
---
metadata:
    namespace: network
    type: AddressStatuses.net.talos.dev
    id: enp0s1/fe80::5054:ff:fe24:1d10/64
    version: 2
    owner: network.AddressStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:14Z
spec:
    address: fe80::5054:ff:fe24:1d10/64
    linkIndex: 2
    linkName: enp0s1
    family: inet6
    scope: link
    flags: permanent
    priority: 0
---
metadata:
    namespace: network
    type: AddressStatuses.net.talos.dev
    id: lo/127.0.0.1/8
    version: 1
    owner: network.AddressStatusController
    phase: running
    created: 2026-12-31T07:55:57Z
    updated: 2026-12-31T07:55:57Z
spec:
    address: 127.0.0.1/8
    linkIndex: 1
    linkName: lo
    family: inet4
    scope: host
    flags: permanent
    priority: 0
---
metadata:
    namespace: network
    type: AddressStatuses.net.talos.dev
    id: lo/169.254.116.108/32
    version: 1
    owner: network.AddressStatusController
    phase: running
    created: 2026-12-31T07:56:14Z
    updated: 2026-12-31T07:56:14Z
spec:
    address: 169.254.116.108/32
    linkIndex: 1
    linkName: lo
    family: inet4
    scope: host
    flags: permanent
    priority: 0
---
metadata:
    namespace: network
    type: AddressStatuses.net.talos.dev
    id: lo/::1/128
    version: 1
    owner: network.AddressStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    address: ::1/128
    linkIndex: 1
    linkName: lo
    family: inet6
    scope: host
    flags: permanent
    priority: 0

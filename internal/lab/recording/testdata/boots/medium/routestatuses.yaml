---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: enp0s1/inet6//fe80::/64/256
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    family: inet6
    dst: fe80::/64
    src: ""
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: main
    priority: 256
    scope: global
    type: unicast
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: inet4//192.0.2.0/24/1024
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    family: inet4
    dst: 192.0.2.0/24
    src: 192.0.2.11
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: main
    priority: 1024
    scope: link
    type: unicast
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: inet4/192.0.2.1//1024
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    family: inet4
    dst: ""
    src: 192.0.2.11
    gateway: 192.0.2.1
    outLinkIndex: 2
    outLinkName: enp0s1
    table: main
    priority: 1024
    scope: global
    type: unicast
    flags: ""
    protocol: boot
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/enp0s1/inet6//fe80::5054:ff:fe24:1d10/128/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:14Z
    updated: 2026-12-31T07:56:14Z
spec:
    family: inet6
    dst: fe80::5054:ff:fe24:1d10/128
    src: ""
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: local
    priority: 0
    scope: global
    type: local
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/enp0s1/inet6//ff00::/8/256
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    family: inet6
    dst: ff00::/8
    src: ""
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: local
    priority: 256
    scope: global
    type: multicast
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//127.0.0.0/8/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    family: inet4
    dst: 127.0.0.0/8
    src: 127.0.0.1
    gateway: ""
    outLinkIndex: 1
    outLinkName: lo
    table: local
    priority: 0
    scope: host
    type: local
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//127.0.0.1/32/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:55:57Z
    updated: 2026-12-31T07:55:57Z
spec:
    family: inet4
    dst: 127.0.0.1/32
    src: 127.0.0.1
    gateway: ""
    outLinkIndex: 1
    outLinkName: lo
    table: local
    priority: 0
    scope: host
    type: local
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//127.255.255.255/32/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    family: inet4
    dst: 127.255.255.255/32
    src: 127.0.0.1
    gateway: ""
    outLinkIndex: 1
    outLinkName: lo
    table: local
    priority: 0
    scope: link
    type: broadcast
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//169.254.116.108/32/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:14Z
    updated: 2026-12-31T07:56:14Z
spec:
    family: inet4
    dst: 169.254.116.108/32
    src: 169.254.116.108
    gateway: ""
    outLinkIndex: 1
    outLinkName: lo
    table: local
    priority: 0
    scope: host
    type: local
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//192.0.2.11/32/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    family: inet4
    dst: 192.0.2.11/32
    src: 192.0.2.11
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: local
    priority: 0
    scope: host
    type: local
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/inet4//192.0.2.255/32/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:13Z
    updated: 2026-12-31T07:56:13Z
spec:
    family: inet4
    dst: 192.0.2.255/32
    src: 192.0.2.11
    gateway: ""
    outLinkIndex: 2
    outLinkName: enp0s1
    table: local
    priority: 0
    scope: link
    type: broadcast
    flags: ""
    protocol: kernel
---
metadata:
    namespace: network
    type: RouteStatuses.net.talos.dev
    id: local/lo/inet6//::1/128/0
    version: 1
    owner: network.RouteStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    family: inet6
    dst: ::1/128
    src: ""
    gateway: ""
    outLinkIndex: 1
    outLinkName: lo
    table: local
    priority: 0
    scope: global
    type: local
    flags: ""
    protocol: kernel

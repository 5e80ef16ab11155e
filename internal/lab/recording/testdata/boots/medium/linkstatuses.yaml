---
metadata:
    namespace: network
    type: LinkStatuses.net.talos.dev
    id: enp0s1
    version: 2
    owner: network.LinkStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    altNames:
        - enx525400241d10
    index: 2
    type: ether
    linkIndex: 0
    flags: UP,BROADCAST,RUNNING,MULTICAST,LOWER_UP
    hardwareAddr: 52:54:00:24:1d:10
    permanentAddr: 52:54:00:24:1d:10
    broadcastAddr: ff:ff:ff:ff:ff:ff
    mtu: 1500
    queueDisc: fq_codel
    operationalState: up
    kind: ""
    slaveKind: ""
    busPath: "0000:00:01.0"
    driver: virtio_net
    driverVersion: 1.0.0
    productID: "0x1000"
    vendorID: "0x1af4"
    product: Virtio network device
    vendor: Red Hat, Inc.
    linkState: true
    speedMbit: 4294967295
    port: Other
    duplex: Unknown
---
metadata:
    namespace: network
    type: LinkStatuses.net.talos.dev
    id: lo
    version: 2
    owner: network.LinkStatusController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    index: 1
    type: loopback
    linkIndex: 0
    flags: UP,LOOPBACK,RUNNING,LOWER_UP
    hardwareAddr: "00:00:00:00:00:00"
    permanentAddr: ""
    broadcastAddr: "00:00:00:00:00:00"
    mtu: 65536
    queueDisc: noqueue
    operationalState: unknown
    kind: ""
    slaveKind: ""
    linkState: true
    port: Other
    duplex: Unknown

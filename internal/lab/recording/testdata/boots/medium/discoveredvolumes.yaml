---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: loop0
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:57Z
    updated: 2026-12-31T07:55:57Z
spec:
    dev_path: /dev/loop0
    type: disk
    device_path: /sys/devices/virtual/block/loop0
    offset: 0
    size: 68001792
    pretty_size: 68 MB
    sector_size: 512
    io_size: 512
    name: squashfs
    block_size: 131072
    filesystem_block_size: 131072
    probed_size: 67998797
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:55:56Z
spec:
    dev_path: /dev/nvme0n1
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:02.0/nvme/nvme0/nvme0n1
    offset: 0
    size: 21474836480
    pretty_size: 22 GB
    sector_size: 512
    io_size: 512
    name: gpt
    uuid: 9815397f-401b-447f-b71f-b9c5d2a27a18
    block_size: 512
    probed_size: 21473771008
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p1
    version: 3
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:56:12Z
spec:
    dev_path: /dev/nvme0n1p1
    type: partition
    device_path: /sys/devices/pci0000:00/0000:00:02.0/nvme/nvme0/nvme0n1/nvme0n1p1
    parent: nvme0n1
    parent_dev_path: /dev/nvme0n1
    offset: 1048576
    size: 2203058176
    pretty_size: 2.2 GB
    sector_size: 512
    io_size: 512
    name: vfat
    label: EFI
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 2203058176
    partition_uuid: 36daa71d-0d11-49b0-9955-ee9eddde921d
    partition_type: c12a7328-f81f-11d2-ba4b-00a0c93ec93b
    partition_label: EFI
    partition_index: 1
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p2
    version: 5
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:56:17Z
spec:
    dev_path: /dev/nvme0n1p2
    type: partition
    device_path: /sys/devices/pci0000:00/0000:00:02.0/nvme/nvme0/nvme0n1/nvme0n1p2
    parent: nvme0n1
    parent_dev_path: /dev/nvme0n1
    offset: 2204106752
    size: 1048576
    pretty_size: 1.0 MB
    sector_size: 512
    io_size: 512
    name: talosmeta
    probed_size: 524288
    partition_uuid: 3dbb7730-1326-4235-8241-87211b7e2879
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: META
    partition_index: 2
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p3
    version: 3
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:56:12Z
spec:
    dev_path: /dev/nvme0n1p3
    type: partition
    device_path: /sys/devices/pci0000:00/0000:00:02.0/nvme/nvme0/nvme0n1/nvme0n1p3
    parent: nvme0n1
    parent_dev_path: /dev/nvme0n1
    offset: 2205155328
    size: 104857600
    pretty_size: 105 MB
    sector_size: 512
    io_size: 512
    name: xfs
    uuid: f153fca3-a57f-4f0d-b5ab-2e9f12ee4cc3
    label: STATE
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 92262400
    partition_uuid: ccc76b85-d358-4615-b308-9ef4dcd7ca6a
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: STATE
    partition_index: 3
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p4
    version: 3
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:56:12Z
spec:
    dev_path: /dev/nvme0n1p4
    type: partition
    device_path: /sys/devices/pci0000:00/0000:00:02.0/nvme/nvme0/nvme0n1/nvme0n1p4
    parent: nvme0n1
    parent_dev_path: /dev/nvme0n1
    offset: 2310012928
    size: 19163774976
    pretty_size: 19 GB
    sector_size: 512
    io_size: 512
    name: xfs
    uuid: 8f67accb-b7dd-48b3-88e1-54842c6ec036
    label: EPHEMERAL
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 19096666112
    partition_uuid: f8eec6d1-4c06-4360-be54-9185c7ce4ac2
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: EPHEMERAL
    partition_index: 4
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: sda
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:56:11Z
    updated: 2026-12-31T07:56:11Z
spec:
    dev_path: /dev/sda
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:10.0/virtio2/host6/target6:0:0/6:0:0:0/block/sda
    offset: 0
    size: 528482304
    pretty_size: 528 MB
    sector_size: 512
    io_size: 512
    name: ""
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: vda
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:55:56Z
spec:
    dev_path: /dev/vda
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:03.0/virtio1/block/vda
    offset: 0
    size: 8589934592
    pretty_size: 8.6 GB
    sector_size: 512
    io_size: 512
    name: ext4
    uuid: 7f0dd70b-a93b-495d-b91f-4f363c399163
    block_size: 4096
    filesystem_block_size: 4096
    probed_size: 8589934592

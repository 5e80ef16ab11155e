---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: loop0
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:45:51Z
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
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:45:51Z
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
    uuid: 51570548-5db9-48fe-81a3-9d78d64d0831
    block_size: 512
    probed_size: 21473771008
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p1
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:46:02Z
    updated: 2026-12-31T07:46:02Z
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
    partition_uuid: ea6946cc-8271-4f49-8493-ce61fa077eed
    partition_type: c12a7328-f81f-11d2-ba4b-00a0c93ec93b
    partition_label: EFI
    partition_index: 1
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p2
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:46:02Z
    updated: 2026-12-31T07:46:02Z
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
    partition_uuid: 00b339a9-0e45-4919-8527-faa7d5bcc42d
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: META
    partition_index: 2
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p3
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:46:02Z
    updated: 2026-12-31T07:46:02Z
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
    uuid: ad176118-0469-405c-9184-253eee7dbe58
    label: STATE
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 92262400
    partition_uuid: 854d29d6-4829-49ef-9a35-25a7e2873533
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: STATE
    partition_index: 3
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: nvme0n1p4
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:46:02Z
    updated: 2026-12-31T07:46:02Z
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
    uuid: 9b64999c-9e53-445b-acaf-c6050d7546ac
    label: EPHEMERAL
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 19096666112
    partition_uuid: 3515e910-13e6-4c5b-aae3-a1786886fd53
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: EPHEMERAL
    partition_index: 4
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: sr0
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:45:58Z
    updated: 2026-12-31T07:45:58Z
spec:
    dev_path: /dev/sr0
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:10.0/virtio2/host6/target6:0:0/6:0:0:0/block/sr0
    offset: 0
    size: 1073741312
    pretty_size: 1.1 GB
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
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:45:51Z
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
    uuid: 1c6e7b85-5339-481c-a98d-e746c406bd57
    block_size: 4096
    filesystem_block_size: 4096
    probed_size: 8589934592

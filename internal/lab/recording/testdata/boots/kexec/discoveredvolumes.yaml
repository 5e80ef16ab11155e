---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: loop0
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:42:53Z
    updated: 2026-12-31T07:42:53Z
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    uuid: e63b39c6-618f-4899-abdb-63b4fa7dd8c9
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    partition_uuid: 928deca4-bef0-4e98-8228-f2b32ff1cb8a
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    partition_uuid: 0586e9f8-9e8f-46f0-a445-bf73e3894fe5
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    uuid: f9834328-4c2a-45dd-9bcb-d9f01aea9bc7
    label: STATE
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 92262400
    partition_uuid: af64f3c2-30ce-474d-b73a-130e15f31746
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    uuid: 0ed8a787-8d25-40b1-a067-a96842b15798
    label: EPHEMERAL
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 19096666112
    partition_uuid: ee496936-eaca-48b0-914f-26463bde9209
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
    created: 2026-12-31T07:43:02Z
    updated: 2026-12-31T07:43:02Z
spec:
    dev_path: /dev/sr0
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:10.0/virtio3/host6/target6:0:0/6:0:0:0/block/sr0
    offset: 0
    size: 194293760
    pretty_size: 194 MB
    sector_size: 2048
    io_size: 2048
    name: iso9660
    label: TALOS_V1_13_9
    block_size: 2048
    filesystem_block_size: 2048
    probed_size: 60076032
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: vda
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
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
    uuid: fec7af5f-f1f9-4848-a684-2545b5742f36
    block_size: 4096
    filesystem_block_size: 4096
    probed_size: 8589934592
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: vdb
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
spec:
    dev_path: /dev/vdb
    type: disk
    device_path: /sys/devices/pci0000:00/0000:00:04.0/virtio2/block/vdb
    offset: 0
    size: 8589934592
    pretty_size: 8.6 GB
    sector_size: 512
    io_size: 512
    name: gpt
    uuid: 8580a12e-6cd6-48bc-b57a-4e6b6527aac1
    block_size: 512
    probed_size: 8588869120
---
metadata:
    namespace: runtime
    type: DiscoveredVolumes.block.talos.dev
    id: vdb1
    version: 1
    owner: block.DiscoveryController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
spec:
    dev_path: /dev/vdb1
    type: partition
    device_path: /sys/devices/pci0000:00/0000:00:04.0/virtio2/block/vdb/vdb1
    parent: vdb
    parent_dev_path: /dev/vdb
    offset: 1048576
    size: 4294967296
    pretty_size: 4.3 GB
    sector_size: 512
    io_size: 512
    name: xfs
    uuid: f93f4c47-9a53-425e-b55d-161b94f5a8b6
    block_size: 512
    filesystem_block_size: 4096
    probed_size: 4227858432
    partition_uuid: ecadeacc-d20b-40be-aa86-14d1541f89f7
    partition_type: 0fc63daf-8483-4772-8e79-3d69d8477de4
    partition_label: u-scratch
    partition_index: 1

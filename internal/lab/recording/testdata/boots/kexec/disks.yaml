---
metadata:
    namespace: runtime
    type: Disks.block.talos.dev
    id: loop0
    version: 2
    owner: block.DisksController
    phase: running
    created: 2026-12-31T07:42:52Z
    updated: 2026-12-31T07:43:05Z
spec:
    dev_path: /dev/loop0
    size: 68001792
    pretty_size: 68 MB
    io_size: 512
    sector_size: 512
    readonly: true
    cdrom: false
    bus_path: /virtual
    sub_system: /sys/class/block
    symlinks:
        - /dev/disk/by-diskseq/12
        - /dev/disk/by-loop-inode/0:2-45
        - /dev/disk/by-loop-ref/\x2frootfs.sqsh
---
metadata:
    namespace: runtime
    type: Disks.block.talos.dev
    id: nvme0n1
    version: 2
    owner: block.DisksController
    phase: running
    created: 2026-12-31T07:42:52Z
    updated: 2026-12-31T07:43:05Z
spec:
    dev_path: /dev/nvme0n1
    size: 21474836480
    pretty_size: 22 GB
    io_size: 512
    sector_size: 512
    readonly: false
    cdrom: false
    model: QEMU NVMe Ctrl
    serial: w1-system
    wwid: nvme.1b36-77312d73797374656d-51454d55204e564d65204374726c-00000001
    bus_path: /pci0000:00/0000:00:02.0/nvme
    sub_system: /sys/class/block
    transport: nvme
    symlinks:
        - /dev/disk/by-diskseq/11
        - /dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_w1-system
        - /dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_w1-system_1
        - /dev/disk/by-id/nvme-nvme.1b36-77312d73797374656d-51454d55204e564d65204374726c-00000001
        - /dev/disk/by-path/pci-0000:00:02.0-nvme-1
---
metadata:
    namespace: runtime
    type: Disks.block.talos.dev
    id: sr0
    version: 2
    owner: block.DisksController
    phase: running
    created: 2026-12-31T07:43:02Z
    updated: 2026-12-31T07:43:05Z
spec:
    dev_path: /dev/sr0
    size: 194293760
    pretty_size: 194 MB
    io_size: 2048
    sector_size: 2048
    readonly: false
    cdrom: true
    model: QEMU CD-ROM
    modalias: scsi:t-0x05
    bus_path: /pci0000:00/0000:00:10.0/virtio3/host6/target6:0:0/6:0:0:0
    sub_system: /sys/class/block
    transport: virtio
    rotational: true
    symlinks:
        - /dev/disk/by-diskseq/14
        - /dev/disk/by-id/scsi-0QEMU_QEMU_CD-ROM_medium
        - /dev/disk/by-path/pci-0000:00:10.0-scsi-0:0:0:0
---
metadata:
    namespace: runtime
    type: Disks.block.talos.dev
    id: vda
    version: 2
    owner: block.DisksController
    phase: running
    created: 2026-12-31T07:42:54Z
    updated: 2026-12-31T07:43:05Z
spec:
    dev_path: /dev/vda
    size: 8589934592
    pretty_size: 8.6 GB
    io_size: 512
    sector_size: 512
    readonly: false
    cdrom: false
    serial: w1-data
    modalias: virtio:d00000002v00001AF4
    bus_path: /pci0000:00/0000:00:03.0/virtio1
    sub_system: /sys/class/block
    transport: virtio
    rotational: true
    symlinks:
        - /dev/disk/by-diskseq/9
        - /dev/disk/by-id/virtio-w1-data
        - /dev/disk/by-path/pci-0000:00:03.0
        - /dev/disk/by-path/virtio-pci-0000:00:03.0
        - /dev/disk/by-uuid/fec7af5f-f1f9-4848-a684-2545b5742f36
---
metadata:
    namespace: runtime
    type: Disks.block.talos.dev
    id: vdb
    version: 2
    owner: block.DisksController
    phase: running
    created: 2026-12-31T07:42:54Z
    updated: 2026-12-31T07:43:05Z
spec:
    dev_path: /dev/vdb
    size: 8589934592
    pretty_size: 8.6 GB
    io_size: 512
    sector_size: 512
    readonly: false
    cdrom: false
    serial: w1-scratch
    modalias: virtio:d00000002v00001AF4
    bus_path: /pci0000:00/0000:00:04.0/virtio2
    sub_system: /sys/class/block
    transport: virtio
    rotational: true
    symlinks:
        - /dev/disk/by-diskseq/10
        - /dev/disk/by-id/virtio-w1-scratch
        - /dev/disk/by-path/pci-0000:00:04.0
        - /dev/disk/by-path/virtio-pci-0000:00:04.0

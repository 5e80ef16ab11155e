---
metadata:
    namespace: runtime
    type: SystemDisks.block.talos.dev
    id: system-disk
    version: 1
    owner: block.SystemDiskController
    phase: running
    created: 2026-12-31T07:46:02Z
    updated: 2026-12-31T07:46:02Z
spec:
    diskID: nvme0n1
    devPath: /dev/nvme0n1

---
metadata:
    namespace: runtime
    type: SystemDisks.block.talos.dev
    id: system-disk
    version: 1
    owner: block.SystemDiskController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:42:55Z
spec:
    diskID: nvme0n1
    devPath: /dev/nvme0n1

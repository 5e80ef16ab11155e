---
metadata:
    namespace: hardware
    type: SystemInformations.hardware.talos.dev
    id: systeminformation
    version: 1
    owner: hardware.SystemInfoController
    phase: running
    created: 2026-12-31T07:46:00Z
    updated: 2026-12-31T07:46:00Z
spec:
    manufacturer: QEMU
    productName: Standard PC (Q35 + ICH9, 2009)
    version: pc-q35-7.2
    serialnumber: QEMU-FC469601
    uuid: fc469601-88d0-484c-8fcd-667566d879dc
    wakeUpType: Power Switch

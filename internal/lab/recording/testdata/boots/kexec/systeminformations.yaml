---
metadata:
    namespace: hardware
    type: SystemInformations.hardware.talos.dev
    id: systeminformation
    version: 1
    owner: hardware.SystemInfoController
    phase: running
    created: 2026-12-31T07:43:07Z
    updated: 2026-12-31T07:43:07Z
spec:
    manufacturer: QEMU
    productName: Standard PC (Q35 + ICH9, 2009)
    version: pc-q35-7.2
    serialnumber: QEMU-6CC1B509
    uuid: 6cc1b509-68ae-478d-bd5b-3b1b7b361072
    wakeUpType: Power Switch

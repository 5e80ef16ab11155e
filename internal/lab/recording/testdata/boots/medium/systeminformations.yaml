---
metadata:
    namespace: hardware
    type: SystemInformations.hardware.talos.dev
    id: systeminformation
    version: 1
    owner: hardware.SystemInfoController
    phase: running
    created: 2026-12-31T07:56:12Z
    updated: 2026-12-31T07:56:12Z
spec:
    manufacturer: QEMU
    productName: Standard PC (Q35 + ICH9, 2009)
    version: pc-q35-7.2
    serialnumber: QEMU-241D10C7
    uuid: 241d10c7-a84f-425e-abeb-b39401c2f126
    wakeUpType: Power Switch

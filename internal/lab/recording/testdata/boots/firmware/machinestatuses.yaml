---
metadata:
    namespace: runtime
    type: MachineStatuses.runtime.talos.dev
    id: machine
    version: 31
    owner: runtime.MachineStatusController
    phase: running
    created: 2026-12-31T07:45:50Z
    updated: 2026-12-31T07:49:59Z
spec:
    stage: running
    status:
        ready: true
        unmetConditions: []

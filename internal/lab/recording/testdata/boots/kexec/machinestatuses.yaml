---
metadata:
    namespace: runtime
    type: MachineStatuses.runtime.talos.dev
    id: machine
    version: 19
    owner: runtime.MachineStatusController
    phase: running
    created: 2026-12-31T07:42:52Z
    updated: 2026-12-31T07:44:22Z
spec:
    stage: running
    status:
        ready: true
        unmetConditions: []

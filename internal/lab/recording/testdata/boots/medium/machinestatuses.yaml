---
metadata:
    namespace: runtime
    type: MachineStatuses.runtime.talos.dev
    id: machine
    version: 23
    owner: runtime.MachineStatusController
    phase: running
    created: 2026-12-31T07:55:53Z
    updated: 2026-12-31T07:57:02Z
spec:
    stage: booting
    status:
        ready: false
        unmetConditions:
            - name: services
              reason: cri not healthy, trustd not healthy, kubelet not running, etcd not running
            - name: nodeReady
              reason: node "cp1" status is not available yet

---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: apid
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:46:08Z
    updated: 2026-12-31T07:46:13Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: containerd
    version: 5
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:45:52Z
    updated: 2026-12-31T07:48:38Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: cri
    version: 5
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:46:04Z
    updated: 2026-12-31T07:47:10Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: etcd
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:46:16Z
    updated: 2026-12-31T07:46:29Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: kubelet
    version: 4
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:46:16Z
    updated: 2026-12-31T07:47:58Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: machined
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:45:52Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: syslogd
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:45:52Z
    updated: 2026-12-31T07:45:53Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: trustd
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:46:09Z
    updated: 2026-12-31T07:46:12Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: udevd
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:45:52Z
    updated: 2026-12-31T07:45:59Z
spec:
    running: true
    healthy: true
    unknown: false

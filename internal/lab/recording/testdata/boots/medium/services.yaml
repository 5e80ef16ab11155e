---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: apid
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:56:43Z
    updated: 2026-12-31T07:56:48Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: containerd
    version: 9
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:57:02Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: cri
    version: 4
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:56:19Z
    updated: 2026-12-31T07:56:46Z
spec:
    running: true
    healthy: false
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: machined
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:55:56Z
    updated: 2026-12-31T07:55:57Z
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
    created: 2026-12-31T07:55:57Z
    updated: 2026-12-31T07:55:58Z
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
    created: 2026-12-31T07:56:50Z
    updated: 2026-12-31T07:57:07Z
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
    created: 2026-12-31T07:55:59Z
    updated: 2026-12-31T07:56:11Z
spec:
    running: true
    healthy: true
    unknown: false

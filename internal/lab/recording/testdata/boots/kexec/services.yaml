---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: apid
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:43:23Z
    updated: 2026-12-31T07:43:31Z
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
    created: 2026-12-31T07:42:54Z
    updated: 2026-12-31T07:43:19Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: cri
    version: 3
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:43:14Z
    updated: 2026-12-31T07:43:19Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: kubelet
    version: 2
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:43:44Z
    updated: 2026-12-31T07:43:58Z
spec:
    running: true
    healthy: true
    unknown: false
---
metadata:
    namespace: runtime
    type: Services.v1alpha1.talos.dev
    id: machined
    version: 3
    owner: v1alpha1.ServiceController
    phase: running
    created: 2026-12-31T07:42:54Z
    updated: 2026-12-31T07:42:59Z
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
    created: 2026-12-31T07:42:59Z
    updated: 2026-12-31T07:43:00Z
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
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:43:05Z
spec:
    running: true
    healthy: true
    unknown: false

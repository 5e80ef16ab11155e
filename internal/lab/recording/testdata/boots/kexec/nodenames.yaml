---
metadata:
    namespace: k8s
    type: Nodenames.kubernetes.talos.dev
    id: nodename
    version: 1
    owner: k8s.NodenameController
    phase: running
    created: 2026-12-31T07:43:08Z
    updated: 2026-12-31T07:43:08Z
spec:
    nodename: w1
    hostnameVersion: "1"
    skipNodeRegistration: false

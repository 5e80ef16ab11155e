---
metadata:
    namespace: k8s
    type: Nodenames.kubernetes.talos.dev
    id: nodename
    version: 1
    owner: k8s.NodenameController
    phase: running
    created: 2026-12-31T07:56:14Z
    updated: 2026-12-31T07:56:14Z
spec:
    nodename: cp1
    hostnameVersion: "1"
    skipNodeRegistration: false

---
metadata:
    namespace: runtime
    type: PlatformMetadatas.talos.dev
    id: platformmetadata
    version: 2
    owner: network.PlatformConfigApplyController
    phase: running
    created: 2026-12-31T07:42:51Z
    updated: 2026-12-31T07:43:07Z
spec:
    platform: metal
    instanceId: 6cc1b509-68ae-478d-bd5b-3b1b7b361072

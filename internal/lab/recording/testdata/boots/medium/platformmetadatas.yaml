---
metadata:
    namespace: runtime
    type: PlatformMetadatas.talos.dev
    id: platformmetadata
    version: 2
    owner: network.PlatformConfigApplyController
    phase: running
    created: 2026-12-31T07:55:52Z
    updated: 2026-12-31T07:56:12Z
spec:
    platform: metal
    instanceId: 241d10c7-a84f-425e-abeb-b39401c2f126

---
metadata:
    namespace: runtime
    type: PlatformMetadatas.talos.dev
    id: platformmetadata
    version: 2
    owner: network.PlatformConfigApplyController
    phase: running
    created: 2026-12-31T07:45:51Z
    updated: 2026-12-31T07:46:00Z
spec:
    platform: metal
    instanceId: fc469601-88d0-484c-8fcd-667566d879dc

---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /etc/cni
    version: 3
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: overlay
    parentID: EPHEMERAL
    mountSpec:
        targetPath: /etc/cni
        selinuxLabel: system_u:object_r:cni_conf_t:s0
        projectQuotaSupport: false
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /etc/kubernetes
    version: 3
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: overlay
    parentID: EPHEMERAL
    mountSpec:
        targetPath: /etc/kubernetes
        selinuxLabel: system_u:object_r:k8s_conf_t:s0
        projectQuotaSupport: false
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /opt
    version: 3
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: overlay
    parentID: EPHEMERAL
    mountSpec:
        targetPath: /opt
        selinuxLabel: system_u:object_r:opt_t:s0
        projectQuotaSupport: false
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /usr/libexec/kubernetes
    version: 3
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: overlay
    parentID: EPHEMERAL
    mountSpec:
        targetPath: /usr/libexec/kubernetes
        selinuxLabel: system_u:object_r:k8s_plugin_t:s0
        projectQuotaSupport: false
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:12Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: lib
        selinuxLabel: system_u:object_r:ephemeral_t:s0
        projectQuotaSupport: false
        parentId: EPHEMERAL
        fileMode: 448
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib/cni
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: cni
        selinuxLabel: system_u:object_r:cni_state_t:s0
        projectQuotaSupport: false
        parentId: /var/lib
        fileMode: 448
        recursiveRelabel: true
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib/containerd
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: containerd
        selinuxLabel: system_u:object_r:containerd_state_t:s0
        projectQuotaSupport: false
        parentId: /var/lib
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib/kubelet
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:14Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: kubelet
        selinuxLabel: system_u:object_r:kubelet_state_t:s0
        projectQuotaSupport: false
        parentId: /var/lib
        fileMode: 448
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib/kubelet/seccomp
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:16Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: seccomp
        selinuxLabel: system_u:object_r:seccomp_profile_t:s0
        projectQuotaSupport: false
        parentId: /var/lib/kubelet
        fileMode: 448
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/lib/kubelet/seccomp/profiles
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:16Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: profiles
        selinuxLabel: system_u:object_r:seccomp_profile_t:s0
        projectQuotaSupport: false
        parentId: /var/lib/kubelet/seccomp
        fileMode: 448
        recursiveRelabel: true
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/log
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:12Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: log
        selinuxLabel: system_u:object_r:var_log_t:s0
        projectQuotaSupport: false
        parentId: EPHEMERAL
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/log/audit
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:16Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: audit
        selinuxLabel: system_u:object_r:audit_log_t:s0
        projectQuotaSupport: false
        parentId: /var/log
        fileMode: 448
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/log/audit/kube
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:17Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: kube
        selinuxLabel: system_u:object_r:kube_log_t:s0
        projectQuotaSupport: false
        parentId: /var/log/audit
        fileMode: 448
        uid: 65534
        gid: 65534
        recursiveRelabel: true
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/log/containers
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:16Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: containers
        selinuxLabel: system_u:object_r:containers_log_t:s0
        projectQuotaSupport: false
        parentId: /var/log
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/log/pods
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:16Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: pods
        selinuxLabel: system_u:object_r:pods_log_t:s0
        projectQuotaSupport: false
        parentId: /var/log
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/mnt
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:12Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: mnt
        selinuxLabel: system_u:object_r:ephemeral_t:s0
        projectQuotaSupport: false
        parentId: EPHEMERAL
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/run
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: symlink
    mountSpec:
        targetPath: /var/run
        selinuxLabel: ""
        projectQuotaSupport: false
    symlink:
        symlinkTargetPath: /run
        force: true
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: /var/run/lock
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:13Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: lock
        selinuxLabel: system_u:object_r:var_lock_t:s0
        projectQuotaSupport: false
        parentId: /var/run
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: EPHEMERAL
    version: 6
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:11Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - block.VolumeManagerController-/etc/cni
        - block.VolumeManagerController-/etc/kubernetes
        - block.VolumeManagerController-/opt
        - block.VolumeManagerController-/usr/libexec/kubernetes
        - block.MountController
spec:
    phase: ready
    type: partition
    location: /dev/nvme0n1p4
    mountLocation: /dev/nvme0n1p4
    partitionIndex: 4
    parentLocation: /dev/nvme0n1
    uuid: 0ed8a787-8d25-40b1-a067-a96842b15798
    partitionUUID: ee496936-eaca-48b0-914f-26463bde9209
    size: 19163774976
    prettySize: 19 GB
    filesystem: xfs
    mountSpec:
        targetPath: /var
        selinuxLabel: system_u:object_r:ephemeral_t:s0
        projectQuotaSupport: true
        fileMode: 493
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: ETCD
    version: 1
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:11Z
    labels:
        talos.dev/system-volume:
spec:
    phase: ready
    type: directory
    mountSpec:
        targetPath: etcd
        selinuxLabel: system_u:object_r:etcd_data_t:s0
        projectQuotaSupport: false
        parentId: /var/lib
        fileMode: 448
        uid: 60
        gid: 60
        recursiveRelabel: true
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: META
    version: 3
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:43:05Z
    labels:
        talos.dev/system-volume:
    finalizers:
        - META
spec:
    phase: ready
    type: partition
    location: /dev/nvme0n1p2
    mountLocation: /dev/nvme0n1p2
    partitionIndex: 2
    parentLocation: /dev/nvme0n1
    partitionUUID: 0586e9f8-9e8f-46f0-a445-bf73e3894fe5
    size: 1048576
    prettySize: 1.0 MB
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: STATE
    version: 6
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:42:55Z
    updated: 2026-12-31T07:43:08Z
    labels:
        talos.dev/system-volume:
spec:
    phase: ready
    type: partition
    location: /dev/nvme0n1p3
    mountLocation: /dev/nvme0n1p3
    partitionIndex: 3
    parentLocation: /dev/nvme0n1
    uuid: f9834328-4c2a-45dd-9bcb-d9f01aea9bc7
    partitionUUID: af64f3c2-30ce-474d-b73a-130e15f31746
    size: 104857600
    prettySize: 105 MB
    filesystem: xfs
    mountSpec:
        targetPath: /system/state
        selinuxLabel: system_u:object_r:system_state_t:s0
        projectQuotaSupport: false
        fileMode: 448
---
metadata:
    namespace: runtime
    type: VolumeStatuses.block.talos.dev
    id: u-scratch
    version: 2
    owner: block.VolumeManagerController
    phase: running
    created: 2026-12-31T07:43:11Z
    updated: 2026-12-31T07:43:12Z
    labels:
        talos.dev/user-volume:
    finalizers:
        - block.MountController
spec:
    phase: ready
    type: partition
    location: /dev/vdb1
    mountLocation: /dev/vdb1
    partitionIndex: 1
    parentLocation: /dev/vdb
    uuid: f93f4c47-9a53-425e-b55d-161b94f5a8b6
    partitionUUID: ecadeacc-d20b-40be-aa86-14d1541f89f7
    size: 4294967296
    prettySize: 4.3 GB
    filesystem: xfs
    mountSpec:
        targetPath: scratch
        selinuxLabel: system_u:object_r:ephemeral_t:s0
        projectQuotaSupport: false
        parentId: /var/mnt
        fileMode: 493

---
metadata:
    namespace: k8s
    type: StaticPodStatuses.kubernetes.talos.dev
    id: kube-system/kube-apiserver-cp1
    version: 1
    owner: k8s.KubeletStaticPodController
    phase: running
    created: 2026-12-31T07:48:18Z
    updated: 2026-12-31T07:48:18Z
spec:
    conditions:
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:47:10Z"
          status: "True"
          type: PodReadyToStartContainers
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: Initialized
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:47:10Z"
          status: "True"
          type: Ready
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:47:10Z"
          status: "True"
          type: ContainersReady
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: PodScheduled
    containerStatuses:
        - allocatedResources:
            cpu: 200m
            memory: 512Mi
          containerID: containerd://30ee4073917d074fb7a605163794aad606bb8ee477bb11ad2ef4b66e1e0260da
          image: registry.k8s.io/kube-apiserver:v1.34.0
          imageID: registry.k8s.io/kube-apiserver@sha256:3e7c49b7ba6260b234175bced44cb8afce8b2abafcf07eeaa61234a40e804d2d
          lastState: {}
          name: kube-apiserver
          ready: true
          resources:
            requests:
                cpu: 200m
                memory: 512Mi
          restartCount: 0
          started: true
          state:
            running:
                startedAt: "2026-12-31T07:47:10Z"
          user:
            linux:
                gid: 65534
                supplementalGroups:
                    - 65534
                uid: 65534
          volumeMounts:
            - mountPath: /system/secrets/kubernetes/kube-apiserver
              name: secrets
              readOnly: true
              recursiveReadOnly: Disabled
            - mountPath: /system/config/kubernetes/kube-apiserver
              name: config
              readOnly: true
              recursiveReadOnly: Disabled
            - mountPath: /var/log/audit/kube
              name: audit
    hostIP: 192.0.2.11
    hostIPs:
        - ip: 192.0.2.11
    phase: Running
    podIP: 192.0.2.11
    podIPs:
        - ip: 192.0.2.11
    qosClass: Burstable
    startTime: "2026-12-31T07:46:48Z"
---
metadata:
    namespace: k8s
    type: StaticPodStatuses.kubernetes.talos.dev
    id: kube-system/kube-controller-manager-cp1
    version: 2
    owner: k8s.KubeletStaticPodController
    phase: running
    created: 2026-12-31T07:48:18Z
    updated: 2026-12-31T07:49:14Z
spec:
    conditions:
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:47:13Z"
          status: "True"
          type: PodReadyToStartContainers
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: Initialized
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:49:08Z"
          status: "True"
          type: Ready
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:49:08Z"
          status: "True"
          type: ContainersReady
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: PodScheduled
    containerStatuses:
        - allocatedResources:
            cpu: 50m
            memory: 256Mi
          containerID: containerd://7cbde09411bf7ce98833c6787d3730fa3750ecd40c90705bdbd03e264a1b9e2d
          image: registry.k8s.io/kube-controller-manager:v1.34.0
          imageID: registry.k8s.io/kube-controller-manager@sha256:a4ec2e0ad31586439af4bcb53e5de880a56aaa1f3f1959bc28369cdc45e3ced9
          lastState: {}
          name: kube-controller-manager
          ready: true
          resources:
            requests:
                cpu: 50m
                memory: 256Mi
          restartCount: 0
          started: true
          state:
            running:
                startedAt: "2026-12-31T07:47:13Z"
          user:
            linux:
                gid: 65535
                supplementalGroups:
                    - 65535
                uid: 65535
          volumeMounts:
            - mountPath: /system/secrets/kubernetes/kube-controller-manager
              name: secrets
              readOnly: true
              recursiveReadOnly: Disabled
    hostIP: 192.0.2.11
    hostIPs:
        - ip: 192.0.2.11
    phase: Running
    podIP: 192.0.2.11
    podIPs:
        - ip: 192.0.2.11
    qosClass: Burstable
    startTime: "2026-12-31T07:46:48Z"
---
metadata:
    namespace: k8s
    type: StaticPodStatuses.kubernetes.talos.dev
    id: kube-system/kube-scheduler-cp1
    version: 2
    owner: k8s.KubeletStaticPodController
    phase: running
    created: 2026-12-31T07:48:18Z
    updated: 2026-12-31T07:49:59Z
spec:
    conditions:
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:47:11Z"
          status: "True"
          type: PodReadyToStartContainers
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: Initialized
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:49:54Z"
          status: "True"
          type: Ready
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:49:54Z"
          status: "True"
          type: ContainersReady
        - lastProbeTime: null
          lastTransitionTime: "2026-12-31T07:46:48Z"
          status: "True"
          type: PodScheduled
    containerStatuses:
        - allocatedResources:
            cpu: 10m
            memory: 64Mi
          containerID: containerd://8802850f32b5c18357b2e9b440db6c3709049f698fff3dfec9bf168394754989
          image: registry.k8s.io/kube-scheduler:v1.34.0
          imageID: registry.k8s.io/kube-scheduler@sha256:7b0655d663fc7bc738fa0d067a9001b13ae61181dfdd0f4fc5bad5969179f941
          lastState: {}
          name: kube-scheduler
          ready: true
          resources:
            requests:
                cpu: 10m
                memory: 64Mi
          restartCount: 0
          started: true
          state:
            running:
                startedAt: "2026-12-31T07:47:11Z"
          user:
            linux:
                gid: 65536
                supplementalGroups:
                    - 65536
                uid: 65536
          volumeMounts:
            - mountPath: /system/secrets/kubernetes/kube-scheduler
              name: secrets
              readOnly: true
              recursiveReadOnly: Disabled
            - mountPath: /system/config/kubernetes/kube-scheduler
              name: config
              readOnly: true
              recursiveReadOnly: Disabled
    hostIP: 192.0.2.11
    hostIPs:
        - ip: 192.0.2.11
    phase: Running
    podIP: 192.0.2.11
    podIPs:
        - ip: 192.0.2.11
    qosClass: Burstable
    startTime: "2026-12-31T07:46:48Z"

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: nodereports.talward.dev
spec:
  group: talward.dev
  names:
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kubelet.cpuManagerPolicy
      name: Policy
      type: string
    - jsonPath: .status.kubelet.reservedSystemCPUs
      name: Reserved
      type: string
    - jsonPath: .status.isolatedCPUs
      name: Isolated
      type: string
    - jsonPath: .status.time
      name: Seen
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeReport is what the agent sees on the Node of the same name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: NodeReportStatus is one look at a node.
            properties:
              bootID:
                description: BootID is the boot that the report is from.
                maxLength: 64
                type: string
              cores:
                description: Cores holds the CPUs of each core that has several.
                items:
                  maxLength: 64
                  type: string
                maxItems: 4096
                type: array
              hostProblem:
                description: HostProblem says why sysfs cannot be read.
                maxLength: 1024
                type: string
              isolatedCPUs:
                description: IsolatedCPUs are those that the running kernel keeps
                  from its scheduler.
                maxLength: 4096
                type: string
              kubelet:
                description: Kubelet is from the running kubelet's configz.
                properties:
                  cpuManagerPolicy:
                    maxLength: 64
                    type: string
                  cpuManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    maxProperties: 16
                    type: object
                  memoryManagerPolicy:
                    maxLength: 64
                    type: string
                  reservedSystemCPUs:
                    maxLength: 4096
                    type: string
                  topologyManagerPolicy:
                    maxLength: 64
                    type: string
                  topologyManagerScope:
                    maxLength: 64
                    type: string
                type: object
              kubeletForbids:
                description: KubeletForbids says that it is for lack of permission.
                type: boolean
              kubeletProblem:
                description: KubeletProblem says why there is no answer from the kubelet.
                maxLength: 1024
                type: string
              numaNodes:
                items:
                  description: NUMANode is one of a machine's.
                  properties:
                    cpus:
                      maxLength: 4096
                      type: string
                    hugePages:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: HugePages counts the pages of each size that the
                        kernel offers, such as 2Mi.
                      maxProperties: 8
                      type: object
                    id:
                      format: int32
                      type: integer
                    memoryBytes:
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - id
                  - memoryBytes
                  type: object
                maxItems: 1024
                type: array
              time:
                description: Time is when the agent looked, by the node's clock.
                format: date-time
                type: string
              validSeconds:
                description: ValidSeconds is how long the report is to be believed.
                  The agent renews it well before.
                format: int32
                maximum: 3600
                minimum: 1
                type: integer
            required:
            - bootID
            - time
            - validSeconds
            type: object
        required:
        - status
        type: object
    served: true
    storage: true
    subresources: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: nodeprofiles.talward.dev
spec:
  group: talward.dev
  names:
    categories:
    - talward
    kind: NodeProfile
    listKind: NodeProfileList
    plural: nodeprofiles
    singular: nodeprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.met
      name: Met
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeProfile says which huge pages and CPU settings some nodes
          must have.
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
          spec:
            description: NodeProfileSpec is what the nodes must have.
            properties:
              cpuManagerPolicy:
                description: CPUManagerPolicy is static by default when there are
                  reservedCPUs.
                enum:
                - none
                - static
                type: string
              hugePages:
                description: HugePages are the least that each node must have.
                items:
                  description: HugePages is the pages of one size.
                  properties:
                    count:
                      description: Count is the pages on each NUMA node.
                      format: int32
                      minimum: 0
                      type: integer
                    numaNodes:
                      description: NUMANodes defaults to all that have memory.
                      items:
                        format: int32
                        type: integer
                      maxItems: 1024
                      type: array
                      x-kubernetes-list-type: set
                    size:
                      description: Size is that of a page.
                      enum:
                      - 2Mi
                      - 1Gi
                      type: string
                    total:
                      description: Total is the memory over all the NUMA nodes, such
                        as 6Gi. It is rounded up to whole pages.
                      pattern: ^[0-9]{1,9}(\.[0-9]{1,9})?([KMGT]i|[kMGT])$
                      type: string
                  required:
                  - size
                  type: object
                  x-kubernetes-validations:
                  - message: give either total or count
                    rule: has(self.total) != has(self.count)
                maxItems: 64
                type: array
              isolatedCPUs:
                description: |-
                  IsolatedCPUs must be kept from the kernel's scheduler, such as "4-15". That takes an
                  upgrade, so it is only verified in either mode.
                maxLength: 1024
                type: string
              layout:
                description: |-
                  Layout is that of the printed patches. The default is Documents from Talos 1.14, and
                  v1alpha1 before. A Managed change goes by the config that it finds.
                enum:
                - v1alpha1
                - Documents
                type: string
              mode:
                description: |-
                  Mode is Preprovisioned, which only verifies, or Managed, which changes Talos nodes.
                  Case does not matter, and any other word acts as Preprovisioned, the default.
                maxLength: 64
                type: string
              nodeSelector:
                description: NodeSelector picks the nodes. An empty one, {}, picks
                  all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              os:
                description: OS overrides what each Node's osImage says. A system
                  other than Talos is only verified.
                enum:
                - Talos
                - Other
                type: string
              reservedCPUs:
                description: |-
                  ReservedCPUs are kept for the system, such as "0,1". It turns on the static CPU
                  manager, and the topology policy single-numa-node for each pod.
                maxLength: 1024
                type: string
              topologyPolicy:
                description: TopologyPolicy is single-numa-node by default when there
                  are reservedCPUs.
                enum:
                - none
                - best-effort
                - restricted
                - single-numa-node
                type: string
              topologyScope:
                description: TopologyScope is pod by default when there are reservedCPUs.
                enum:
                - container
                - pod
                type: string
            required:
            - nodeSelector
            type: object
          status:
            description: NodeProfileStatus is how far the nodes meet the profile.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              findings:
                description: Findings say what is wrong and what to do. Nodes that
                  are alike share one.
                items:
                  description: 'Finding is what the command line would print: what
                    is wrong, and what to do.'
                  properties:
                    code:
                      description: Code is one of talward's finding codes.
                      type: string
                    fix:
                      description: Fix is a patch or a command that works as printed.
                      type: string
                    message:
                      description: Message says what is wrong, with the numbers.
                      type: string
                    moreNodes:
                      description: MoreNodes counts those that Nodes has no room for.
                      format: int32
                      type: integer
                    node:
                      description: Node is the node that the finding is about, if
                        it is about one.
                      type: string
                    nodes:
                      description: Nodes lists the nodes when it is about several.
                        Node is then the first.
                      items:
                        type: string
                      type: array
                    severity:
                      description: Severity is error, warning or note.
                      type: string
                  required:
                  - code
                  - message
                  - severity
                  type: object
                type: array
              met:
                description: Met counts those that are verified to meet the profile.
                format: int32
                type: integer
              mode:
                description: Mode is the one in effect.
                type: string
              nodes:
                description: Nodes counts the selected nodes.
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              unfinished:
                description: Unfinished names the nodes on which a Managed change
                  has begun and not ended.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name becomes part of a label, so it can have at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: noderepairs.talward.dev
spec:
  group: talward.dev
  names:
    categories:
    - talward
    kind: NodeRepair
    listKind: NodeRepairList
    plural: noderepairs
    singular: noderepair
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeRepair wipes one node's /var and has it join again, as talward repair does. It
          wipes once: a node that needs another repair needs a NodeRepair of another name.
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
            description: NodeRepairSpec is the request. Any change to it starts a
              refused or failed repair again.
            properties:
              accept:
                description: Accept lists finding codes to go ahead in spite of, as
                  --accept does.
                items:
                  maxLength: 64
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              again:
                description: Again wipes even a node that an earlier, unfinished repair
                  has wiped.
                type: boolean
              gates:
                description: Gates is the block of that name in a cluster file.
                properties:
                  ceph:
                    description: RepairCephGate tunes the Rook-Ceph gate.
                    properties:
                      allowWarnings:
                        description: AllowWarnings are health warnings that do not
                          shut the gate, such as RECENT_CRASH.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  conditions:
                    description: Conditions must each match an object, and hold for
                      all that they match.
                    items:
                      description: RepairGateCondition is a CEL expression about Kubernetes
                        objects, which the controller must be allowed to list.
                      properties:
                        apiVersion:
                          description: APIVersion is the objects' group and version,
                            such as apps/v1.
                          type: string
                        expression:
                          description: Expression is CEL over object and node that
                            must be true.
                          maxLength: 4096
                          type: string
                        kind:
                          description: Kind is their kind, such as StatefulSet.
                          type: string
                        message:
                          description: Message is what to say while it is false.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: 'Namespace is where to look. Default: every
                            namespace.'
                          type: string
                        selector:
                          description: Selector is a label selector, such as app=db,
                            in place of a name.
                          type: string
                      required:
                      - apiVersion
                      - expression
                      - kind
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              minUptime:
                description: MinUptime refuses a machine that has booted less than
                  this ago, and may yet recover.
                pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                type: string
              nodeName:
                description: NodeName names the Node.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: 'the node cannot be changed: create another NodeRepair'
                  rule: self == oldSelf
              retry:
                description: Retry has no meaning of its own. Raise it to try again
                  with nothing else changed.
                format: int32
                minimum: 0
                type: integer
            required:
            - nodeName
            type: object
          status:
            description: NodeRepairStatus is what the command line would have printed.
            properties:
              conditions:
                description: Conditions are Repaired and Finished.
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
                description: Findings are the refusals and warnings, with their fixes.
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
                x-kubernetes-list-type: atomic
              finishedAt:
                description: FinishedAt is when it last stopped.
                format: date-time
                type: string
              machine:
                description: Machine is the only one that this repair wipes.
                properties:
                  address:
                    description: Address is where the machine is looked for if its
                      Node is deleted.
                    type: string
                  hostname:
                    description: Hostname is the node's name in the journal and on
                      the command line.
                    type: string
                  macs:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeUID:
                    description: NodeUID and SystemUUID are the Node's. They count
                      until the machine itself has answered.
                    type: string
                  partition:
                    description: Partition is the id of the EPHEMERAL partition to
                      wipe. A wipe gives it another.
                    type: string
                  systemUUID:
                    type: string
                  uuid:
                    description: UUID and MACs are the machine's.
                    type: string
                type: object
              message:
                description: Message is the step under way, what it waits for, or
                  why the repair stopped.
                type: string
              next:
                description: Next is the command that starts a stopped repair again.
                type: string
              observedGeneration:
                description: ObservedGeneration is that of the spec which the rest
                  is about.
                format: int64
                type: integer
              phase:
                description: RepairPhase is how far a repair is.
                enum:
                - Pending
                - Running
                - Succeeded
                - Refused
                - Failed
                type: string
              startedAt:
                description: StartedAt is when the gates first let the repair begin.
                format: date-time
                type: string
              steps:
                description: Steps are the latest that were started.
                items:
                  description: RepairStep is a step that was started.
                  properties:
                    text:
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - text
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}

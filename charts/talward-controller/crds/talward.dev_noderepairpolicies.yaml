---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: noderepairpolicies.talward.dev
spec:
  group: talward.dev
  names:
    categories:
    - talward
    kind: NodeRepairPolicy
    listKind: NodeRepairPolicyList
    plural: noderepairpolicies
    singular: noderepairpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.selectedNodes
      name: Nodes
      type: integer
    - jsonPath: .status.illNodes
      name: Ill
      type: integer
    - jsonPath: .status.state
      name: State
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
        description: NodeRepairPolicy creates a NodeRepair for a node that has been
          ill for long enough.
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
            description: NodeRepairPolicySpec says which nodes are repaired, and when.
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
              conditions:
                description: Conditions are what makes a node ill. Any one is enough.
                items:
                  description: RepairTrigger is an illness, and how long it must last.
                  properties:
                    for:
                      description: For is how long it must last, such as 10m.
                      pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                      type: string
                    type:
                      description: Illness is a state of a Node that a wipe can cure.
                      enum:
                      - DiskPressure
                      - NotReady
                      type: string
                  required:
                  - for
                  - type
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              coolDown:
                default: 10m
                description: CoolDown is the time between the end of any NodeRepair
                  and the policy's next.
                pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                type: string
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
              maxUnhealthy:
                anyOf:
                - type: integer
                - type: string
                default: 2
                description: |-
                  MaxUnhealthy pauses the policy while more of the selected nodes are ill or not Ready: a
                  count, or a percentage, which is rounded down but never to 0.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: give a count of at least 1, or a percentage such as 25%
                  rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
              nodeSelector:
                description: NodeSelector selects the nodes. An empty one, {}, selects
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
              relapseWindow:
                default: 24h
                description: RelapseWindow is how long a repair must hold. A node
                  that is ill again sooner is left to you.
                pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                type: string
              suspend:
                description: Suspend starts no more repairs. One that is past its
                  drain is finished.
                type: boolean
            required:
            - conditions
            - nodeSelector
            type: object
          status:
            description: NodeRepairPolicyStatus says what the policy is waiting for.
            properties:
              conditions:
                description: Conditions are Active and NodesHealthy.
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
                description: Findings are what is wrong with the spec.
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
              illNodes:
                description: IllNodes counts those that have one of the conditions,
                  for however long, or are not Ready.
                format: int32
                type: integer
              message:
                type: string
              nodes:
                description: Nodes are the first 50 that have one of the conditions.
                items:
                  description: IllNode is a node that has one of a policy's conditions.
                  properties:
                    condition:
                      description: Illness is a state of a Node that a wipe can cure.
                      enum:
                      - DiskPressure
                      - NotReady
                      type: string
                    message:
                      description: Message says what stands between the node and its
                        repair.
                      type: string
                    name:
                      type: string
                    since:
                      format: date-time
                      type: string
                  required:
                  - condition
                  - message
                  - name
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is that of the spec which the rest
                  is about.
                format: int64
                type: integer
              selectedNodes:
                format: int32
                type: integer
              state:
                description: PolicyState is what a policy is doing.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

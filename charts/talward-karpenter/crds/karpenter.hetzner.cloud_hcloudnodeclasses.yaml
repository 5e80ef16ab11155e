---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: hcloudnodeclasses.karpenter.hetzner.cloud
spec:
  group: karpenter.hetzner.cloud
  names:
    categories:
    - karpenter
    kind: HCloudNodeClass
    listKind: HCloudNodeClassList
    plural: hcloudnodeclasses
    shortNames:
    - hcnc
    singular: hcloudnodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: HCloudNodeClass says how Karpenter orders servers from Hetzner
          Cloud.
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
            description: HCloudNodeClassSpec describes the servers.
            properties:
              enablePublicIPv4:
                default: true
                description: Whether servers get a public IPv4 address, which is charged
                  for.
                type: boolean
              enablePublicIPv6:
                default: true
                description: Whether servers get a public IPv6 network.
                type: boolean
              firewallIDs:
                description: Firewalls for the public interface.
                items:
                  format: int64
                  type: integer
                type: array
              imageSelector:
                description: Picks one image for each architecture.
                properties:
                  family:
                    description: talos looks among the project's snapshots, and ubuntu
                      among Hetzner's system images.
                    enum:
                    - talos
                    - ubuntu
                    type: string
                  selector:
                    additionalProperties:
                      type: string
                    description: Hetzner labels that the image must have, with exactly
                      these values.
                    type: object
                  version:
                    description: A version in the image's description. v1.13 matches
                      v1.13.9, and v1.1 does not.
                    type: string
                required:
                - family
                type: object
              labels:
                additionalProperties:
                  type: string
                description: Hetzner labels for the servers. They do not reach the
                  Nodes.
                type: object
              locations:
                description: Where servers may be ordered, such as fsn1.
                items:
                  type: string
                minItems: 1
                type: array
              networkID:
                description: The private network that every server joins.
                format: int64
                minimum: 1
                type: integer
              placementGroupStrategy:
                default: spread
                description: With spread, a pool's servers go on different hosts,
                  in groups of ten.
                enum:
                - spread
                - none
                type: string
              sshKeyIDs:
                description: SSH keys. Talos ignores them, but without one Hetzner
                  mails a root password for each server.
                items:
                  format: int64
                  type: integer
                type: array
              userData:
                description: User data in the open. A Talos config holds join secrets,
                  so it belongs in userDataSecretRef.
                type: string
              userDataSecretRef:
                description: 'A Secret with the user data: plain, base64 or gzip.
                  It wins over userData, and is read for each new server.'
                properties:
                  key:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - key
                - name
                - namespace
                type: object
            required:
            - imageSelector
            - locations
            - networkID
            type: object
          status:
            description: HCloudNodeClassStatus is what the provider last found. It
              is kept while Hetzner's API does not answer.
            properties:
              conditions:
                description: 'Ready, and the four that it is made of: ImagesReady,
                  NetworkReady, ResourcesReady and UserDataReady.'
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
              locations:
                description: Those of spec.locations in which the network has a subnet.
                items:
                  type: string
                type: array
              reserved:
                description: What the user data keeps from pods.
                properties:
                  evictionHard:
                    additionalProperties:
                      type: string
                    description: Hard eviction thresholds by signal, each a quantity
                      or a percentage.
                    type: object
                  hugePages:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: The memory in huge pages, by resource name, such
                      as hugepages-2Mi.
                    type: object
                  kube:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                  maxPods:
                    type: integer
                  minCPUs:
                    description: The fewest CPUs that include all those reserved by
                      number.
                    type: integer
                  podsPerCore:
                    type: integer
                  system:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                type: object
              resolvedImages:
                description: The image that new servers of each architecture get.
                items:
                  description: ResolvedImage is the image for one architecture.
                  properties:
                    architecture:
                      description: x86 or arm.
                      type: string
                    description:
                      type: string
                    diskSize:
                      description: The smallest disk that the image fits on, in GB.
                      format: int64
                      type: integer
                    imageID:
                      format: int64
                      type: integer
                    labels:
                      additionalProperties:
                        type: string
                      description: The image's Hetzner labels.
                      type: object
                  required:
                  - architecture
                  - imageID
                  type: object
                type: array
              userDataHash:
                description: The fingerprint of the user data. Join tokens are not
                  part of it.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

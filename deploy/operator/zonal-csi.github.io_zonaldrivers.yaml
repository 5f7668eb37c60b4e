---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: zonaldrivers.zonal-csi.github.io
spec:
  group: zonal-csi.github.io
  names:
    kind: ZonalDriver
    listKind: ZonalDriverList
    plural: zonaldrivers
    singular: zonaldriver
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.controller.ready
      name: Controllers
      type: integer
    - jsonPath: .status.node.ready
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Progressing")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ZonalDriver installs Zonal, a CSI driver for Amazon EBS, into kube-system. There is one, named
          cluster. An empty spec gives a working driver. Deleting it removes the driver once no volume is
          attached or waits to be created or deleted. It deletes no volume or snapshot by itself.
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
            description: Spec is the desired installation.
            properties:
              adopt:
                description: Adopt lets the operator take over an installation that
                  it did not create, such as aws-ebs-csi-driver's.
                type: boolean
              claimTags:
                description: ClaimTags says which of a PVC's labels and annotations
                  become tags of its new volume.
                properties:
                  annotations:
                    description: Annotations are the entries for a PVC's annotations.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  labels:
                    description: Labels are the entries for a PVC's labels.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                type: object
              clusterID:
                description: ClusterID goes into the tags of every volume.
                pattern: ^[^\x00-\x1f]{0,100}$
                type: string
              config:
                description: Config holds the plugin's settings. For each setting,
                  nodes wins over backends, and backends over defaults.
                properties:
                  backends:
                    description: Backends override the defaults for one backend, and
                      for the nodes that it serves.
                    items:
                      description: BackendConfig is the settings of one backend.
                      properties:
                        deviceWait:
                          description: DeviceWait is how long to wait for a block
                            device to appear, or to show its new size. The default
                            is 15s.
                          pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                          type: string
                        forceDetachAfter:
                          description: |-
                            ForceDetachAfter forces a detach that has been pending this long, which loses the data that the instance
                            has not flushed. The default, 0s, never forces a detach.
                          pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                          type: string
                        fsckPolicy:
                          description: FsckPolicy says whether ext filesystems are
                            checked before they are mounted. The default is Auto.
                          enum:
                          - Auto
                          - Never
                          - auto
                          - never
                          type: string
                        legacyXFS:
                          description: LegacyXFS also turns off reflinks when formatting
                            XFS, for older kernels.
                          type: boolean
                        maxFilesystemTools:
                          description: MaxFilesystemTools is the maximum number of
                            concurrent mkfs, fsck and resize commands. The default
                            is 4.
                          format: int32
                          minimum: 1
                          type: integer
                        name:
                          description: Name is the backend's name in the topology
                            key of the Secret aws-secret.
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$
                          type: string
                        readLagBound:
                          description: |-
                            ReadLagBound is the consistency window. EC2 is eventually consistent, and a read may be stale for this
                            long after a change. The default is 10s.
                          pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                          type: string
                        reservedVolumeAttachments:
                          description: |-
                            ReservedVolumeAttachments is the number of attachment slots reserved for volumes that the driver does not
                            manage, including the root volume. By default they are counted.
                          format: int32
                          minimum: 0
                          type: integer
                        volumeAttachLimit:
                          description: VolumeAttachLimit is the attach limit that
                            a node reports; 0 reports no limit. By default it is computed
                            from the instance.
                          format: int32
                          minimum: 0
                          type: integer
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: volumeAttachLimit and reservedVolumeAttachments exclude
                          each other
                        rule: '!has(self.volumeAttachLimit) || !has(self.reservedVolumeAttachments)'
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  defaults:
                    description: Defaults apply to every backend and node.
                    properties:
                      deviceWait:
                        description: DeviceWait is how long to wait for a block device
                          to appear, or to show its new size. The default is 15s.
                        pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                        type: string
                      forceDetachAfter:
                        description: |-
                          ForceDetachAfter forces a detach that has been pending this long, which loses the data that the instance
                          has not flushed. The default, 0s, never forces a detach.
                        pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                        type: string
                      fsckPolicy:
                        description: FsckPolicy says whether ext filesystems are checked
                          before they are mounted. The default is Auto.
                        enum:
                        - Auto
                        - Never
                        - auto
                        - never
                        type: string
                      legacyXFS:
                        description: LegacyXFS also turns off reflinks when formatting
                          XFS, for older kernels.
                        type: boolean
                      maxFilesystemTools:
                        description: MaxFilesystemTools is the maximum number of concurrent
                          mkfs, fsck and resize commands. The default is 4.
                        format: int32
                        minimum: 1
                        type: integer
                      readLagBound:
                        description: |-
                          ReadLagBound is the consistency window. EC2 is eventually consistent, and a read may be stale for this
                          long after a change. The default is 10s.
                        pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                        type: string
                      reservedVolumeAttachments:
                        description: |-
                          ReservedVolumeAttachments is the number of attachment slots reserved for volumes that the driver does not
                          manage, including the root volume. By default they are counted.
                        format: int32
                        minimum: 0
                        type: integer
                      volumeAttachLimit:
                        description: VolumeAttachLimit is the attach limit that a
                          node reports; 0 reports no limit. By default it is computed
                          from the instance.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: volumeAttachLimit and reservedVolumeAttachments exclude
                        each other
                      rule: '!has(self.volumeAttachLimit) || !has(self.reservedVolumeAttachments)'
                  nodes:
                    description: Nodes override the defaults and backends for the
                      nodes that a selector matches. Where several match, the last
                      wins.
                    items:
                      description: NodeConfig is the settings of some nodes.
                      properties:
                        deviceWait:
                          description: DeviceWait is how long to wait for a block
                            device to appear, or to show its new size. The default
                            is 15s.
                          pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){1,4}$
                          type: string
                        fsckPolicy:
                          description: FsckPolicy says whether ext filesystems are
                            checked before they are mounted. The default is Auto.
                          enum:
                          - Auto
                          - Never
                          - auto
                          - never
                          type: string
                        legacyXFS:
                          description: LegacyXFS also turns off reflinks when formatting
                            XFS, for older kernels.
                          type: boolean
                        maxFilesystemTools:
                          description: MaxFilesystemTools is the maximum number of
                            concurrent mkfs, fsck and resize commands. The default
                            is 4.
                          format: int32
                          minimum: 1
                          type: integer
                        reservedVolumeAttachments:
                          description: |-
                            ReservedVolumeAttachments is the number of attachment slots reserved for volumes that the driver does not
                            manage, including the root volume. By default they are counted.
                          format: int32
                          minimum: 0
                          type: integer
                        selector:
                          description: Selector picks nodes by their labels. An empty
                            selector picks all nodes.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                        volumeAttachLimit:
                          description: VolumeAttachLimit is the attach limit that
                            a node reports; 0 reports no limit. By default it is computed
                            from the instance.
                          format: int32
                          minimum: 0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: volumeAttachLimit and reservedVolumeAttachments exclude
                          each other
                        rule: '!has(self.volumeAttachLimit) || !has(self.reservedVolumeAttachments)'
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              controller:
                description: Controller configures the pods of the controller service.
                properties:
                  env:
                    description: Env sets environment variables of the driver's container,
                      such as HTTPS_PROXY.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: |-
                                    The key to select from the ConfigMap's Data field.
                                    Keys in the BinaryData field are not currently propagated to container env vars.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  nodeAffinity:
                    description: NodeAffinity replaces the default, which avoids Fargate,
                      Auto Mode and hybrid nodes.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          The scheduler will prefer to schedule pods to nodes that satisfy
                          the affinity expressions specified by this field, but it may choose
                          a node that violates one or more of the expressions. The node that is
                          most preferred is the one with the greatest sum of weights, i.e.
                          for each node that meets all of the scheduling requirements (resource
                          request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node matches the corresponding matchExpressions; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: |-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the
                                corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: Weight associated with matching the corresponding
                                nodeSelectorTerm, in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to an update), the system
                          may or may not try to eventually evict the pod from its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms.
                              The terms are ORed.
                            items:
                              description: |-
                                A null or empty node selector term matches no objects. The requirements of
                                them are ANDed.
                                The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  replicas:
                    description: Replicas is how many pods run. One is the leader
                      at a time. The default is 2.
                    format: int32
                    maximum: 10
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources replace those of the driver's container.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  sidecarResources:
                    description: SidecarResources replace those of every sidecar.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  tolerations:
                    description: 'Tolerations replace the default: CriticalAddonsOnly
                      for the controller, and every taint for the node service.'
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              expansionMode:
                description: ExpansionMode says whether a volume may be expanded while
                  it is in use. The default is Online.
                enum:
                - Online
                - Offline
                - online
                - offline
                type: string
              images:
                description: Images says where the images come from.
                properties:
                  attacher:
                    description: Attacher is the image of csi-attacher.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  driver:
                    description: Driver is Zonal's own image. With its tag pinned,
                      an upgrade of the operator leaves it as it is.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  livenessProbe:
                    description: LivenessProbe is the image of livenessprobe.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  mirror:
                    description: |-
                      Mirror replaces the registry of every image whose repository is not overridden, for a cluster with
                      no internet access. It may have a path, as in mirror.example.com/csi.
                    pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*/?$
                    type: string
                  provisioner:
                    description: Provisioner is the image of csi-provisioner.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  pullPolicy:
                    description: PullPolicy applies to every container. The default
                      is IfNotPresent.
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  pullSecrets:
                    description: PullSecrets name Secrets in kube-system.
                    items:
                      description: |-
                        LocalObjectReference contains enough information to let you locate the
                        referenced object inside the same namespace.
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                    x-kubernetes-list-type: atomic
                  registrar:
                    description: Registrar is the image of csi-node-driver-registrar.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  resizer:
                    description: Resizer is the image of csi-resizer.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  snapshotter:
                    description: Snapshotter is the image of csi-snapshotter.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                  volumeModifier:
                    description: VolumeModifier is the image of volume-modifier-for-k8s.
                    properties:
                      repository:
                        description: Repository is the name with its registry and
                          without a tag.
                        pattern: ^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$
                        type: string
                      tag:
                        description: Tag is a tag, or a digest that starts with sha256:.
                        pattern: ^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$
                        type: string
                    type: object
                type: object
              listVolumes:
                description: |-
                  ListVolumes says which volumes the controller lists for the attacher each minute. The default is Cluster.
                  Account reads every volume in the region. With None, a volume that is detached by hand stays detached.
                enum:
                - Cluster
                - Account
                - None
                - cluster
                - account
                - none
                type: string
              logLevel:
                description: LogLevel is the verbosity of the driver, its sidecars
                  and the manager. The default, 2, logs each volume call.
                format: int32
                maximum: 10
                minimum: 0
                type: integer
              manager:
                description: Manager configures zonal-manager, a container of the
                  controller's pod. It runs if any of its features is enabled.
                properties:
                  autoExpand:
                    description: |-
                      AutoExpand has the manager expand the PVCs whose VolumePolicy has autoExpand. The node plugin then serves its
                      filesystems' usage on port 3310.
                    properties:
                      enabled:
                        description: Enabled turns the feature on, and grants the
                          permissions that it needs.
                        type: boolean
                    type: object
                  failover:
                    description: Failover has the manager taint a node out-of-service
                      when it is not Ready and its instance is stopped or terminated.
                    properties:
                      enabled:
                        description: Enabled turns the feature on, and grants the
                          permissions that it needs.
                        type: boolean
                      maxNodes:
                        description: MaxNodes is how many nodes may be failing over
                          at once. The default is 3.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  resources:
                    description: Resources replace those of the manager's container.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  snapshotSchedules:
                    description: |-
                      SnapshotSchedules has the manager take and delete the snapshots of the PVCs whose VolumePolicy has snapshots, and
                      delete expired final snapshots. The cluster needs the snapshot CRDs and controller.
                    properties:
                      enabled:
                        description: Enabled turns the feature on, and grants the
                          permissions that it needs.
                        type: boolean
                    type: object
                  volumeMoves:
                    description: VolumeMoves has the manager carry out VolumeMoves.
                      The cluster needs the snapshot CRDs and controller.
                    properties:
                      enabled:
                        description: Enabled turns the feature on, and grants the
                          permissions that it needs.
                        type: boolean
                    type: object
                type: object
              metadataLabeler:
                description: |-
                  MetadataLabeler has the controller's pod label each Node with what is attached to its instance. A node plugin that
                  cannot reach instance metadata computes its attach limit from those labels.
                type: boolean
              metrics:
                description: Metrics serves Prometheus metrics, behind a Service each
                  for the controller and the node plugin.
                type: boolean
              node:
                description: Node configures the pods of the node service.
                properties:
                  env:
                    description: Env sets environment variables of the driver's container,
                      such as HTTPS_PROXY.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: |-
                                    The key to select from the ConfigMap's Data field.
                                    Keys in the BinaryData field are not currently propagated to container env vars.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  kubeletDir:
                    description: KubeletDir is kubelet's root directory on the nodes.
                      The default is /var/lib/kubelet.
                    pattern: ^(/[-a-zA-Z0-9_.@+]+)+/?$
                    type: string
                  nodeAffinity:
                    description: NodeAffinity replaces the default, which avoids Fargate,
                      Auto Mode and hybrid nodes.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          The scheduler will prefer to schedule pods to nodes that satisfy
                          the affinity expressions specified by this field, but it may choose
                          a node that violates one or more of the expressions. The node that is
                          most preferred is the one with the greatest sum of weights, i.e.
                          for each node that meets all of the scheduling requirements (resource
                          request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node matches the corresponding matchExpressions; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: |-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the
                                corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: Weight associated with matching the corresponding
                                nodeSelectorTerm, in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to an update), the system
                          may or may not try to eventually evict the pod from its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms.
                              The terms are ORed.
                            items:
                              description: |-
                                A null or empty node selector term matches no objects. The requirements of
                                them are ANDed.
                                The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  resources:
                    description: Resources replace those of the driver's container.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  selinux:
                    description: |-
                      SELinux lets kubelet label a volume with a mount option, instead of relabelling every file. Every node must have
                      SELinux, or its plugin does not start.
                    type: boolean
                  sidecarResources:
                    description: SidecarResources replace those of every sidecar.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  tolerations:
                    description: 'Tolerations replace the default: CriticalAddonsOnly
                      for the controller, and every taint for the node service.'
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              proxy:
                description: |-
                  Proxy sends the controller's AWS calls through the proxy in the ConfigMap ebs-csi-proxy, which must exist in kube-system
                  with the keys http_proxy and no_proxy. The controller also trusts the certificates in the optional ConfigMap ebs-csi-ca.
                type: boolean
              region:
                description: |-
                  Region is the controller's own region, which applies to volume handles that name no region. Without it the
                  controller reads its region from instance metadata, and serves only that region. Once set, it cannot change.
                pattern: ^[a-z]{2,4}(-[a-z]+)+-[0-9]+$
                type: string
              roleARN:
                description: RoleARN is an IAM role for the controller's service account,
                  as EKS's pod identity webhook reads it.
                pattern: ^arn:aws[-a-z]*:iam::[0-9]{12}:role/\S+$
                type: string
              storageClasses:
                description: |-
                  StorageClasses are created and reconciled. If omitted, there is one class, named zonal, for encrypted gp3
                  volumes. An empty list means none.
                items:
                  description: StorageClass describes a StorageClass of the driver.
                    A change recreates the class, and does not affect its volumes.
                  properties:
                    allowVolumeExpansion:
                      description: AllowVolumeExpansion lets PVCs be expanded. The
                        default is true.
                      type: boolean
                    allowedTopologies:
                      description: AllowedTopologies limits where volumes are provisioned.
                      items:
                        description: |-
                          A topology selector term represents the result of label queries.
                          A null or empty topology selector term matches no objects.
                          The requirements of them are ANDed.
                          It provides a subset of functionality as NodeSelectorTerm.
                          This is an alpha feature and may change in the future.
                        properties:
                          matchLabelExpressions:
                            description: A list of topology selector requirements
                              by labels.
                            items:
                              description: |-
                                A topology selector requirement is a selector that matches given label.
                                This is an alpha feature and may change in the future.
                              properties:
                                key:
                                  description: The label key that the selector applies
                                    to.
                                  type: string
                                values:
                                  description: |-
                                    An array of string values. One value must match the label to be selected.
                                    Each entry in Values is ORed.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - values
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                        x-kubernetes-map-type: atomic
                      type: array
                      x-kubernetes-list-type: atomic
                    default:
                      description: Default marks it as the cluster's default class.
                      type: boolean
                    mountOptions:
                      description: MountOptions are passed to mount.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: Name is the class's name.
                      pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                      type: string
                    parameters:
                      additionalProperties:
                        type: string
                      description: 'Parameters are merged over the defaults, type:
                        gp3 and encrypted: "true".'
                      type: object
                    reclaimPolicy:
                      description: ReclaimPolicy says what happens to a volume when
                        its PVC is deleted. The default is Delete.
                      enum:
                      - Delete
                      - Retain
                      type: string
                    volumeBindingMode:
                      description: |-
                        VolumeBindingMode says when a volume is provisioned. The default, WaitForFirstConsumer, puts it in its
                        pod's Availability Zone.
                      enum:
                      - WaitForFirstConsumer
                      - Immediate
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              tags:
                additionalProperties:
                  description: TagValue is the value of an EC2 tag.
                  maxLength: 256
                  pattern: ^[^,]*$
                  type: string
                description: Tags go on every new volume and snapshot. A tag cannot
                  contain a comma, and its key cannot contain an equals sign.
                maxProperties: 40
                type: object
              topology:
                description: Topology is what nodes report in addition to their Availability
                  Zone.
                properties:
                  keys:
                    description: Keys come from instance metadata. A cluster with
                      nodes in several AWS accounts needs the key account.
                    items:
                      enum:
                      - region
                      - zone-id
                      - account
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  labels:
                    description: Labels are keys of Node labels, which every node
                      must have.
                    items:
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9_.]{0,62}/)?[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                type: object
              volumeGroupSnapshots:
                description: |-
                  VolumeGroupSnapshots serves VolumeGroupSnapshots. The cluster needs their CRDs and the snapshot CRDs and controller,
                  and the controller's role needs ec2:CreateSnapshots.
                type: boolean
              volumeModifier:
                description: VolumeModifier adds the sidecar volume-modifier-for-k8s,
                  which applies a PVC's annotations to its volume.
                type: boolean
              volumeSnapshotClass:
                description: VolumeSnapshotClass is created and reconciled, if it
                  is set. The cluster needs the snapshot CRDs and controller.
                properties:
                  default:
                    description: Default marks it as the driver's default class.
                    type: boolean
                  deletionPolicy:
                    description: DeletionPolicy says what happens to a snapshot when
                      its VolumeSnapshot is deleted. The default is Delete.
                    enum:
                    - Delete
                    - Retain
                    type: string
                  name:
                    description: Name is the class's name. The default is zonal.
                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                    type: string
                  parameters:
                    additionalProperties:
                      type: string
                    description: Parameters are the class's parameters.
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: region cannot change once set, since volume handles depend
                on it
              rule: '!has(oldSelf.region) || (has(self.region) && self.region == oldSelf.region)'
          status:
            description: Status is what the operator last saw.
            properties:
              conditions:
                description: Conditions are Available, Progressing and Degraded.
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
              controller:
                description: Controller counts the pods of the controller service.
                properties:
                  desired:
                    description: Desired is how many pods there should be.
                    format: int32
                    type: integer
                  ready:
                    description: Ready is how many pods are ready.
                    format: int32
                    type: integer
                  updated:
                    description: Updated is how many pods have the current images
                      and configuration.
                    format: int32
                    type: integer
                type: object
              node:
                description: Node counts the pods of the node service.
                properties:
                  desired:
                    description: Desired is how many pods there should be.
                    format: int32
                    type: integer
                  ready:
                    description: Ready is how many pods are ready.
                    format: int32
                    type: integer
                  updated:
                    description: Updated is how many pods have the current images
                      and configuration.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is for.
                format: int64
                type: integer
              version:
                description: 'Version is the driver''s version when a rollout last
                  finished: the operator''s version, or a pinned tag.'
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: there is only one ZonalDriver, and its name must be cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}

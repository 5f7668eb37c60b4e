# Generated from deploy/operator by `make generate`. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.22.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: zonal-operator
  name: volumepolicies.zonal-csi.github.io
spec:
  group: zonal-csi.github.io
  names:
    kind: VolumePolicy
    listKind: VolumePolicyList
    plural: volumepolicies
    singular: volumepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.autoExpand.threshold
      name: Threshold
      type: string
    - jsonPath: .spec.autoExpand.maxSize
      name: Max-Size
      type: string
    - jsonPath: .spec.autoExpand.recommendOnly
      name: Recommend-Only
      type: boolean
    - jsonPath: .status.autoExpand.pvcs
      name: PVCs
      type: integer
    - jsonPath: .status.conditions[?(@.type=="AutoExpandDegraded")].status
      name: Degraded
      type: string
    - jsonPath: .spec.snapshots.schedule
      name: Schedule
      type: string
    - jsonPath: .status.conditions[?(@.type=="SnapshotsDegraded")].status
      name: Snapshots-Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AutoExpandDegraded")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="SnapshotsDegraded")].message
      name: Snapshots-Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VolumePolicy says what zonal-manager does for the PVCs that name it, or whose StorageClass names it, in the
          annotation zonal-csi.github.io/volume-policy.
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
            description: Spec says what to do.
            properties:
              autoExpand:
                description: AutoExpand raises a PVC's request before its filesystem
                  is full.
                properties:
                  inodeThreshold:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 80%
                    description: InodeThreshold is the same for the filesystem's inodes.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a whole percentage from 1 to 99, such as 80%
                      rule: 'type(self) == int ? self >= 1 && self <= 99 : self.matches(''^
                        *[1-9][0-9]? *%? *$'')'
                  maxSize:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxSize is the size beyond which no PVC is expanded.
                      It is rounded down to whole GiB. EBS cannot shrink a volume.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 500Gi
                      rule: type(self) == string && self.matches('^[0-9.]{1,9}[MGT]i?$')
                    - message: write at least 1Gi, which is the smallest volume
                      rule: 'type(self) != string || double(self.find(''[0-9.]+''))
                        >= (self.endsWith(''M'') ? 1073.742 : self.endsWith(''Mi'')
                        ? 1024.0 : self.endsWith(''G'') ? 1.073742 : self.endsWith(''Gi'')
                        ? 1.0 : 0.001074)'
                  minStep:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1Gi
                    description: MinStep is the least expansion, as a size.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 10Gi
                      rule: type(self) == string && self.matches('^[0-9.]{1,9}[MGT]i?$')
                  recommendOnly:
                    default: false
                    description: RecommendOnly reports the size that each PVC would
                      be expanded to, in an event and a metric, and expands none.
                    type: boolean
                  step:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 20%
                    description: |-
                      Step is the least expansion, as a percentage of the PVC's size. An expansion is larger if the volume would
                      otherwise fill before EC2 allows the next.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a whole percentage from 1 to 999, such as 20%;
                        for a size, use minStep
                      rule: 'type(self) == int ? self >= 1 && self <= 999 : self.matches(''^
                        *[1-9][0-9]{0,2} *%? *$'')'
                  threshold:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 80%
                    description: Threshold is the percentage of the filesystem's bytes
                      in use, as df shows it, at which the PVC is expanded.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a whole percentage from 1 to 99, such as 80%
                      rule: 'type(self) == int ? self >= 1 && self <= 99 : self.matches(''^
                        *[1-9][0-9]? *%? *$'')'
                required:
                - maxSize
                type: object
              snapshots:
                description: Snapshots takes VolumeSnapshots on a schedule, and deletes
                  those that are no longer to be kept.
                properties:
                  keep:
                    description: Keep says which of a PVC's ready snapshots are kept.
                      The others are deleted.
                    properties:
                      daily:
                        description: Daily is the same for days.
                        format: int32
                        maximum: 10000
                        minimum: 0
                        type: integer
                      hourly:
                        description: Hourly keeps the newest of an hour, for this
                          many of the latest hours that have one.
                        format: int32
                        maximum: 10000
                        minimum: 0
                        type: integer
                      last:
                        description: Last keeps this many of the newest.
                        format: int32
                        maximum: 10000
                        minimum: 0
                        type: integer
                      weekly:
                        description: Weekly is the same for weeks, which start on
                          Monday.
                        format: int32
                        maximum: 10000
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set at least one of last, hourly, daily and weekly
                      rule: has(self.last) && self.last > 0 || has(self.hourly) &&
                        self.hourly > 0 || has(self.daily) && self.daily > 0 || has(self.weekly)
                        && self.weekly > 0
                  schedule:
                    description: Schedule is in cron format, such as "0 2 * * *",
                      or is a macro such as @hourly or "@every 6h".
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: put the time zone in timeZone
                      rule: '!self.contains(''TZ='')'
                    - message: write five fields (minute, hour, day of month, month,
                        day of week), such as 0 2 * * *, or a macro such as @hourly
                      rule: self.matches('^[[:space:]]*(@.+|([^[:space:]]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$')
                  timeZone:
                    default: UTC
                    description: TimeZone is that of the schedule, and of the hours,
                      days and weeks of keep. It is a name in the tz database, such
                      as Europe/Berlin.
                    maxLength: 64
                    type: string
                  volumeGroupSnapshotClassName:
                    description: VolumeGroupSnapshotClassName, if set, has the PVCs
                      of a running pod taken together, in a VolumeGroupSnapshot of
                      this class.
                    maxLength: 253
                    type: string
                  volumeSnapshotClassName:
                    description: VolumeSnapshotClassName is the class of the VolumeSnapshots.
                      Without it, they get the driver's default class.
                    maxLength: 253
                    type: string
                required:
                - keep
                - schedule
                type: object
            type: object
          status:
            description: Status is what the manager last saw.
            properties:
              autoExpand:
                description: AutoExpand is set while the spec has autoExpand.
                properties:
                  pvcs:
                    description: PVCs is the number that the manager watches. Raw
                      block volumes and those of another autoscaler are not among
                      them.
                    format: int32
                    type: integer
                required:
                - pvcs
                type: object
              conditions:
                description: Conditions has AutoExpandDegraded and SnapshotsDegraded.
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
              snapshots:
                description: Snapshots is set while the spec has snapshots.
                properties:
                  nextScheduleTime:
                    description: NextScheduleTime is unset while the schedule is invalid.
                    format: date-time
                    type: string
                  pvcs:
                    description: PVCs is the number that have the policy. Those of
                      other drivers are not among them.
                    format: int32
                    type: integer
                  ungroupedPVCs:
                    description: UngroupedPVCs is how many of them were last taken
                      singly, although the policy has a group class, since no running
                      pod had them.
                    format: int32
                    type: integer
                required:
                - pvcs
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name none is reserved for PVCs that want no policy
          rule: self.metadata.name != 'none'
    served: true
    storage: true
    subresources:
      status: {}

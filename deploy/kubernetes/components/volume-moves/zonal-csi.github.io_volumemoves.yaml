---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.22.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: volumemoves.zonal-csi.github.io
spec:
  group: zonal-csi.github.io
  names:
    kind: VolumeMove
    listKind: VolumeMoveList
    plural: volumemoves
    singular: volumemove
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.kind
      name: Kind
      type: string
    - jsonPath: .spec.source.name
      name: Source
      type: string
    - jsonPath: .spec.zone
      name: Zone
      type: string
    - jsonPath: .spec.storageClassName
      name: Class
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.moved
      name: Moved
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VolumeMove moves the EBS volumes of a PVC, a pod or a workload to another Availability Zone, another
          StorageClass, or both. One replica is down at a time, and the workload's spec is not edited.
          It needs zonal-manager. Deleting it cancels it.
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
            description: Spec says what to move, and where to. Editing it retries
              a move that has failed.
            properties:
              cancelled:
                description: |-
                  Cancelled rolls back the replica that is moving, unless a pod has run on its new volumes, and ends the move.
                  Replicas that have moved stay where they are.
                type: boolean
              fromLatestSnapshot:
                description: |-
                  FromLatestSnapshot is for a zone that is down. A replica is restored from its newest completed snapshots, and LOSES
                  EVERY WRITE SINCE, if it has no Ready pod and its node is not Ready, its volume has failed, or no new snapshot can be
                  had. A pod on such a node is deleted by force. The old volumes are kept until they are deleted by hand.
                type: boolean
              fsType:
                description: FSType is the filesystem of a volume whose PersistentVolume
                  names none.
                enum:
                - ext3
                - ext4
                - xfs
                type: string
              ignoreNodes:
                description: IgnoreNodes moves a replica even if no node of the zone
                  can run its pod yet, as when an autoscaler will add one.
                type: boolean
              keepOldVolumesFor:
                default: 7d
                description: |-
                  KeepOldVolumesFor is how long a replica's old volumes are kept, such as 7d or 12h. After that they are deleted,
                  once the new volumes are healthy and a pod has mounted them.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write whole days, hours, minutes or seconds, such as 7d
                    or 1h30m
                  rule: self.matches('^ *([0-9]{1,4} *[dhms] *){1,4}$')
              paused:
                description: Paused stops no further pod. A replica that is already
                  down is finished.
                type: boolean
              progressDeadlineSeconds:
                default: 600
                description: ProgressDeadlineSeconds is how long a replica may make
                  no progress before it is rolled back.
                format: int32
                minimum: 1
                type: integer
              source:
                description: Source names the object whose volumes move. It is in
                  the VolumeMove's namespace.
                properties:
                  kind:
                    description: Kind is the object's kind. A PVC that changes its
                      zone takes the other PVCs of its pods with it.
                    enum:
                    - PersistentVolumeClaim
                    - Pod
                    - StatefulSet
                    - Deployment
                    type: string
                  name:
                    description: Name is the object's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  ordinals:
                    description: Ordinals picks replicas of a StatefulSet. By default
                      every replica that has PVCs moves.
                    items:
                      format: int32
                      minimum: 0
                      type: integer
                    maxItems: 1000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: 'source is immutable: create another VolumeMove'
                  rule: self == oldSelf
                - message: only a StatefulSet has ordinals
                  rule: '!has(self.ordinals) || self.kind == ''StatefulSet'''
              storageClassName:
                description: |-
                  StorageClassName is the StorageClass to move to, whose parameters the new volumes get. By default each volume
                  keeps its class, type, performance and encryption.
                maxLength: 253
                type: string
              zone:
                description: Zone is the name of the Availability Zone to move to.
                  By default each volume stays in its zone.
                maxLength: 63
                type: string
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: set zone, storageClassName or both
              rule: has(self.zone) && size(self.zone.trim()) > 0 || has(self.storageClassName)
                && size(self.storageClassName.trim()) > 0
          status:
            description: Status is what the manager last saw.
            properties:
              conditions:
                description: Conditions are Accepted, Progressing, Complete and Failed.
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
              message:
                description: Message says what the move is waiting for, or why it
                  ended.
                type: string
              moved:
                description: Moved counts the replicas that are where the spec wants
                  them, as in 1/3.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is for.
                format: int64
                type: integer
              phase:
                description: Phase is Pending, Running, Paused, Succeeded, Failed
                  or Cancelled.
                type: string
              replicas:
                description: Replicas are in the order in which they move.
                items:
                  description: ReplicaMove is the progress of PVCs that move together.
                  properties:
                    completionTime:
                      description: CompletionTime is when the replica had moved, or
                        was rolled back.
                      format: date-time
                      type: string
                    failure:
                      description: Failure is why the replica is, or was, rolled back.
                      type: string
                    fromZone:
                      description: FromZone is the zone of the old volumes.
                      type: string
                    lastProgressTime:
                      description: LastProgressTime is the time from which progressDeadlineSeconds
                        counts.
                      format: date-time
                      type: string
                    message:
                      description: Message says what the step is waiting for.
                      type: string
                    name:
                      description: Name is that of the pod, the Deployment or the
                        PVC.
                      type: string
                    oldPersistentVolumes:
                      description: OldPersistentVolumes are those that the PVCs had
                        when this replica's move began.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    phase:
                      description: Phase is Pending, Preparing, Moving, Starting,
                        Moved, Unchanged, RollingBack or RolledBack.
                      type: string
                    pvcs:
                      description: PVCs are the replica's PVCs.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    recoveryPoint:
                      description: 'RecoveryPoint is set with fromLatestSnapshot:
                        writes after this time are not on the new volumes.'
                      format: date-time
                      type: string
                    snapshotPercent:
                      description: SnapshotPercent is EC2's progress with the snapshot
                        that the step is waiting for.
                      format: int32
                      type: integer
                    step:
                      description: Step is the step that is under way.
                      type: string
                    stopTime:
                      description: StopTime is when the replica's pods were evicted.
                      format: date-time
                      type: string
                    warnings:
                      description: Warnings are what the move cannot keep or check.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - phase
                  - pvcs
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

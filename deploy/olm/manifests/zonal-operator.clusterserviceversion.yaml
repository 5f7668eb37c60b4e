# Generated from deploy/operator by `make generate`. DO NOT EDIT.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: '[{"apiVersion":"zonal-csi.github.io/v1alpha1","kind":"ZonalDriver","metadata":{"name":"cluster"},"spec":{}},{"apiVersion":"zonal-csi.github.io/v1alpha1","kind":"VolumeMove","metadata":{"name":"postgres"},"spec":{"source":{"kind":"StatefulSet","name":"postgres","ordinals":[0]},"zone":"us-west-2b"}},{"apiVersion":"zonal-csi.github.io/v1alpha1","kind":"VolumePolicy","metadata":{"name":"databases"},"spec":{"autoExpand":{"maxSize":"500Gi","threshold":"80%"}}}]'
    capabilities: Seamless Upgrades
    categories: Storage
    containerImage: localhost/zonal-operator:dev
    description: Installs, configures, upgrades and removes Zonal, a CSI driver for
      Amazon EBS.
    features.operators.openshift.io/csi: "true"
    features.operators.openshift.io/proxy-aware: "true"
    olm.skipRange: <0.2.0
    operatorframework.io/initialization-resource: '{"apiVersion":"zonal-csi.github.io/v1alpha1","kind":"ZonalDriver","metadata":{"name":"cluster"},"spec":{}}'
    operatorframework.io/suggested-namespace: zonal-operator
  name: zonal-operator.v0.2.0
spec:
  apiservicedefinitions: {}
  cleanup:
    enabled: false
  customresourcedefinitions:
    owned:
    - description: ZonalDriver installs Zonal, a CSI driver for Amazon EBS, into kube-system.
        There is one, named cluster. An empty spec gives a working driver. Deleting
        it removes the driver once no volume is attached or waits to be created or
        deleted. It deletes no volume or snapshot by itself.
      displayName: Zonal Driver
      kind: ZonalDriver
      name: zonaldrivers.zonal-csi.github.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      - kind: DaemonSet
        name: ""
        version: v1
      - kind: CSIDriver
        name: ""
        version: v1
      - kind: StorageClass
        name: ""
        version: v1
      specDescriptors:
      - description: Adopt lets the operator take over an installation that it did
          not create, such as aws-ebs-csi-driver's.
        displayName: Adopt
        path: adopt
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: ClaimTags says which of a PVC's labels and annotations become
          tags of its new volume.
        displayName: Claim Tags
        path: claimTags
      - description: Annotations are the entries for a PVC's annotations.
        displayName: Annotations
        path: claimTags.annotations
      - description: Labels are the entries for a PVC's labels.
        displayName: Labels
        path: claimTags.labels
      - description: ClusterID goes into the tags of every volume.
        displayName: Cluster ID
        path: clusterID
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Config holds the plugin's settings. For each setting, nodes wins
          over backends, and backends over defaults.
        displayName: Config
        path: config
      - description: Backends override the defaults for one backend, and for the nodes
          that it serves.
        displayName: Backends
        path: config.backends
      - description: DeviceWait is how long to wait for a block device to appear,
          or to show its new size. The default is 15s.
        displayName: Device Wait
        path: config.backends[0].deviceWait
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ForceDetachAfter forces a detach that has been pending this long,
          which loses the data that the instance has not flushed. The default, 0s,
          never forces a detach.
        displayName: Force Detach After
        path: config.backends[0].forceDetachAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: FsckPolicy says whether ext filesystems are checked before they
          are mounted. The default is Auto.
        displayName: Fsck Policy
        path: config.backends[0].fsckPolicy
      - description: LegacyXFS also turns off reflinks when formatting XFS, for older
          kernels.
        displayName: Legacy XFS
        path: config.backends[0].legacyXFS
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MaxFilesystemTools is the maximum number of concurrent mkfs,
          fsck and resize commands. The default is 4.
        displayName: Max Filesystem Tools
        path: config.backends[0].maxFilesystemTools
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Name is the backend's name in the topology key of the Secret
          aws-secret.
        displayName: Name
        path: config.backends[0].name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ReadLagBound is the consistency window. EC2 is eventually consistent,
          and a read may be stale for this long after a change. The default is 10s.
        displayName: Read Lag Bound
        path: config.backends[0].readLagBound
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ReservedVolumeAttachments is the number of attachment slots reserved
          for volumes that the driver does not manage, including the root volume.
          By default they are counted.
        displayName: Reserved Volume Attachments
        path: config.backends[0].reservedVolumeAttachments
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: VolumeAttachLimit is the attach limit that a node reports; 0
          reports no limit. By default it is computed from the instance.
        displayName: Volume Attach Limit
        path: config.backends[0].volumeAttachLimit
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Defaults apply to every backend and node.
        displayName: Defaults
        path: config.defaults
      - description: DeviceWait is how long to wait for a block device to appear,
          or to show its new size. The default is 15s.
        displayName: Device Wait
        path: config.defaults.deviceWait
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ForceDetachAfter forces a detach that has been pending this long,
          which loses the data that the instance has not flushed. The default, 0s,
          never forces a detach.
        displayName: Force Detach After
        path: config.defaults.forceDetachAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: FsckPolicy says whether ext filesystems are checked before they
          are mounted. The default is Auto.
        displayName: Fsck Policy
        path: config.defaults.fsckPolicy
      - description: LegacyXFS also turns off reflinks when formatting XFS, for older
          kernels.
        displayName: Legacy XFS
        path: config.defaults.legacyXFS
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MaxFilesystemTools is the maximum number of concurrent mkfs,
          fsck and resize commands. The default is 4.
        displayName: Max Filesystem Tools
        path: config.defaults.maxFilesystemTools
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: ReadLagBound is the consistency window. EC2 is eventually consistent,
          and a read may be stale for this long after a change. The default is 10s.
        displayName: Read Lag Bound
        path: config.defaults.readLagBound
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ReservedVolumeAttachments is the number of attachment slots reserved
          for volumes that the driver does not manage, including the root volume.
          By default they are counted.
        displayName: Reserved Volume Attachments
        path: config.defaults.reservedVolumeAttachments
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: VolumeAttachLimit is the attach limit that a node reports; 0
          reports no limit. By default it is computed from the instance.
        displayName: Volume Attach Limit
        path: config.defaults.volumeAttachLimit
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Nodes override the defaults and backends for the nodes that a
          selector matches. Where several match, the last wins.
        displayName: Nodes
        path: config.nodes
      - description: DeviceWait is how long to wait for a block device to appear,
          or to show its new size. The default is 15s.
        displayName: Device Wait
        path: config.nodes[0].deviceWait
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: FsckPolicy says whether ext filesystems are checked before they
          are mounted. The default is Auto.
        displayName: Fsck Policy
        path: config.nodes[0].fsckPolicy
      - description: LegacyXFS also turns off reflinks when formatting XFS, for older
          kernels.
        displayName: Legacy XFS
        path: config.nodes[0].legacyXFS
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MaxFilesystemTools is the maximum number of concurrent mkfs,
          fsck and resize commands. The default is 4.
        displayName: Max Filesystem Tools
        path: config.nodes[0].maxFilesystemTools
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: ReservedVolumeAttachments is the number of attachment slots reserved
          for volumes that the driver does not manage, including the root volume.
          By default they are counted.
        displayName: Reserved Volume Attachments
        path: config.nodes[0].reservedVolumeAttachments
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Selector picks nodes by their labels. An empty selector picks
          all nodes.
        displayName: Selector
        path: config.nodes[0].selector
      - description: VolumeAttachLimit is the attach limit that a node reports; 0
          reports no limit. By default it is computed from the instance.
        displayName: Volume Attach Limit
        path: config.nodes[0].volumeAttachLimit
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Controller configures the pods of the controller service.
        displayName: Controller
        path: controller
      - description: Env sets environment variables of the driver's container, such
          as HTTPS_PROXY.
        displayName: Env
        path: controller.env
      - description: NodeAffinity replaces the default, which avoids Fargate, Auto
          Mode and hybrid nodes.
        displayName: Node Affinity
        path: controller.nodeAffinity
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:nodeAffinity
      - description: Replicas is how many pods run. One is the leader at a time. The
          default is 2.
        displayName: Replicas
        path: controller.replicas
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:podCount
      - description: Resources replace those of the driver's container.
        displayName: Resources
        path: controller.resources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
      - description: SidecarResources replace those of every sidecar.
        displayName: Sidecar Resources
        path: controller.sidecarResources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
      - description: 'Tolerations replace the default: CriticalAddonsOnly for the
          controller, and every taint for the node service.'
        displayName: Tolerations
        path: controller.tolerations
      - description: ExpansionMode says whether a volume may be expanded while it
          is in use. The default is Online.
        displayName: Expansion Mode
        path: expansionMode
      - description: Images says where the images come from.
        displayName: Images
        path: images
      - description: Attacher is the image of csi-attacher.
        displayName: Attacher
        path: images.attacher
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.attacher.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.attacher.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Driver is Zonal's own image. With its tag pinned, an upgrade
          of the operator leaves it as it is.
        displayName: Driver
        path: images.driver
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.driver.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.driver.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: LivenessProbe is the image of livenessprobe.
        displayName: Liveness Probe
        path: images.livenessProbe
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.livenessProbe.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.livenessProbe.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Mirror replaces the registry of every image whose repository
          is not overridden, for a cluster with no internet access. It may have a
          path, as in mirror.example.com/csi.
        displayName: Mirror
        path: images.mirror
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Provisioner is the image of csi-provisioner.
        displayName: Provisioner
        path: images.provisioner
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.provisioner.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.provisioner.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: PullPolicy applies to every container. The default is IfNotPresent.
        displayName: Pull Policy
        path: images.pullPolicy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:imagePullPolicy
      - description: PullSecrets name Secrets in kube-system.
        displayName: Pull Secrets
        path: images.pullSecrets
      - description: Registrar is the image of csi-node-driver-registrar.
        displayName: Registrar
        path: images.registrar
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.registrar.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.registrar.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Resizer is the image of csi-resizer.
        displayName: Resizer
        path: images.resizer
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.resizer.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.resizer.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Snapshotter is the image of csi-snapshotter.
        displayName: Snapshotter
        path: images.snapshotter
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.snapshotter.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.snapshotter.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: VolumeModifier is the image of volume-modifier-for-k8s.
        displayName: Volume Modifier
        path: images.volumeModifier
      - description: Repository is the name with its registry and without a tag.
        displayName: Repository
        path: images.volumeModifier.repository
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Tag is a tag, or a digest that starts with sha256:.
        displayName: Tag
        path: images.volumeModifier.tag
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ListVolumes says which volumes the controller lists for the attacher
          each minute. The default is Cluster. Account reads every volume in the region.
          With None, a volume that is detached by hand stays detached.
        displayName: List Volumes
        path: listVolumes
      - description: LogLevel is the verbosity of the driver, its sidecars and the
          manager. The default, 2, logs each volume call.
        displayName: Log Level
        path: logLevel
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Manager configures zonal-manager, a container of the controller's
          pod. It runs if any of its features is enabled.
        displayName: Manager
        path: manager
      - description: AutoExpand has the manager expand the PVCs whose VolumePolicy
          has autoExpand. The node plugin then serves its filesystems' usage on port
          3310.
        displayName: Auto Expand
        path: manager.autoExpand
      - description: Enabled turns the feature on, and grants the permissions that
          it needs.
        displayName: Enabled
        path: manager.autoExpand.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Failover has the manager taint a node out-of-service when it
          is not Ready and its instance is stopped or terminated.
        displayName: Failover
        path: manager.failover
      - description: Enabled turns the feature on, and grants the permissions that
          it needs.
        displayName: Enabled
        path: manager.failover.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MaxNodes is how many nodes may be failing over at once. The default
          is 3.
        displayName: Max Nodes
        path: manager.failover.maxNodes
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Resources replace those of the manager's container.
        displayName: Resources
        path: manager.resources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
      - description: SnapshotSchedules has the manager take and delete the snapshots
          of the PVCs whose VolumePolicy has snapshots, and delete expired final snapshots.
          The cluster needs the snapshot CRDs and controller.
        displayName: Snapshot Schedules
        path: manager.snapshotSchedules
      - description: Enabled turns the feature on, and grants the permissions that
          it needs.
        displayName: Enabled
        path: manager.snapshotSchedules.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: VolumeMoves has the manager carry out VolumeMoves. The cluster
          needs the snapshot CRDs and controller.
        displayName: Volume Moves
        path: manager.volumeMoves
      - description: Enabled turns the feature on, and grants the permissions that
          it needs.
        displayName: Enabled
        path: manager.volumeMoves.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MetadataLabeler has the controller's pod label each Node with
          what is attached to its instance. A node plugin that cannot reach instance
          metadata computes its attach limit from those labels.
        displayName: Metadata Labeler
        path: metadataLabeler
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Metrics serves Prometheus metrics, behind a Service each for
          the controller and the node plugin.
        displayName: Metrics
        path: metrics
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Node configures the pods of the node service.
        displayName: Node
        path: node
      - description: Env sets environment variables of the driver's container, such
          as HTTPS_PROXY.
        displayName: Env
        path: node.env
      - description: KubeletDir is kubelet's root directory on the nodes. The default
          is /var/lib/kubelet.
        displayName: Kubelet Dir
        path: node.kubeletDir
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: NodeAffinity replaces the default, which avoids Fargate, Auto
          Mode and hybrid nodes.
        displayName: Node Affinity
        path: node.nodeAffinity
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:nodeAffinity
      - description: Resources replace those of the driver's container.
        displayName: Resources
        path: node.resources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
      - description: SELinux lets kubelet label a volume with a mount option, instead
          of relabelling every file. Every node must have SELinux, or its plugin does
          not start.
        displayName: Selinux
        path: node.selinux
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: SidecarResources replace those of every sidecar.
        displayName: Sidecar Resources
        path: node.sidecarResources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
      - description: 'Tolerations replace the default: CriticalAddonsOnly for the
          controller, and every taint for the node service.'
        displayName: Tolerations
        path: node.tolerations
      - description: Proxy sends the controller's AWS calls through the proxy in the
          ConfigMap ebs-csi-proxy, which must exist in kube-system with the keys http_proxy
          and no_proxy. The controller also trusts the certificates in the optional
          ConfigMap ebs-csi-ca.
        displayName: Proxy
        path: proxy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Region is the controller's own region, which applies to volume
          handles that name no region. Without it the controller reads its region
          from instance metadata, and serves only that region. Once set, it cannot
          change.
        displayName: Region
        path: region
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: RoleARN is an IAM role for the controller's service account,
          as EKS's pod identity webhook reads it.
        displayName: Role ARN
        path: roleARN
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: StorageClasses are created and reconciled. If omitted, there
          is one class, named zonal, for encrypted gp3 volumes. An empty list means
          none.
        displayName: Storage Classes
        path: storageClasses
      - description: AllowVolumeExpansion lets PVCs be expanded. The default is true.
        displayName: Allow Volume Expansion
        path: storageClasses[0].allowVolumeExpansion
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: AllowedTopologies limits where volumes are provisioned.
        displayName: Allowed Topologies
        path: storageClasses[0].allowedTopologies
      - description: Default marks it as the cluster's default class.
        displayName: Default
        path: storageClasses[0].default
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: MountOptions are passed to mount.
        displayName: Mount Options
        path: storageClasses[0].mountOptions
      - description: Name is the class's name.
        displayName: Name
        path: storageClasses[0].name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: 'Parameters are merged over the defaults, type: gp3 and encrypted:
          "true".'
        displayName: Parameters
        path: storageClasses[0].parameters
      - description: ReclaimPolicy says what happens to a volume when its PVC is deleted.
          The default is Delete.
        displayName: Reclaim Policy
        path: storageClasses[0].reclaimPolicy
      - description: VolumeBindingMode says when a volume is provisioned. The default,
          WaitForFirstConsumer, puts it in its pod's Availability Zone.
        displayName: Volume Binding Mode
        path: storageClasses[0].volumeBindingMode
      - description: Tags go on every new volume and snapshot. A tag cannot contain
          a comma, and its key cannot contain an equals sign.
        displayName: Tags
        path: tags
      - description: Topology is what nodes report in addition to their Availability
          Zone.
        displayName: Topology
        path: topology
      - description: Keys come from instance metadata. A cluster with nodes in several
          AWS accounts needs the key account.
        displayName: Keys
        path: topology.keys
      - description: Labels are keys of Node labels, which every node must have.
        displayName: Labels
        path: topology.labels
      - description: VolumeGroupSnapshots serves VolumeGroupSnapshots. The cluster
          needs their CRDs and the snapshot CRDs and controller, and the controller's
          role needs ec2:CreateSnapshots.
        displayName: Volume Group Snapshots
        path: volumeGroupSnapshots
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: VolumeModifier adds the sidecar volume-modifier-for-k8s, which
          applies a PVC's annotations to its volume.
        displayName: Volume Modifier
        path: volumeModifier
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: VolumeSnapshotClass is created and reconciled, if it is set.
          The cluster needs the snapshot CRDs and controller.
        displayName: Volume Snapshot Class
        path: volumeSnapshotClass
      - description: Default marks it as the driver's default class.
        displayName: Default
        path: volumeSnapshotClass.default
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: DeletionPolicy says what happens to a snapshot when its VolumeSnapshot
          is deleted. The default is Delete.
        displayName: Deletion Policy
        path: volumeSnapshotClass.deletionPolicy
      - description: Name is the class's name. The default is zonal.
        displayName: Name
        path: volumeSnapshotClass.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Parameters are the class's parameters.
        displayName: Parameters
        path: volumeSnapshotClass.parameters
      statusDescriptors:
      - description: Conditions are Available, Progressing and Degraded.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Desired is how many pods there should be.
        displayName: Controller desired
        path: controller.desired
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Ready is how many pods are ready.
        displayName: Controller ready
        path: controller.ready
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Updated is how many pods have the current images and configuration.
        displayName: Controller updated
        path: controller.updated
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Desired is how many pods there should be.
        displayName: Node desired
        path: node.desired
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Ready is how many pods are ready.
        displayName: Node ready
        path: node.ready
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Updated is how many pods have the current images and configuration.
        displayName: Node updated
        path: node.updated
        x-descriptors:
        - urn:alm:descriptor:text
      - description: ObservedGeneration is the generation of the spec that this status
          is for.
        displayName: Observed Generation
        path: observedGeneration
        x-descriptors:
        - urn:alm:descriptor:text
      - description: 'Version is the driver''s version when a rollout last finished:
          the operator''s version, or a pinned tag.'
        displayName: Version
        path: version
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: VolumeMove moves the EBS volumes of a PVC, a pod or a workload
        to another Availability Zone, another StorageClass, or both. One replica is
        down at a time, and the workload's spec is not edited. It needs zonal-manager.
        Deleting it cancels it.
      displayName: Volume Move
      kind: VolumeMove
      name: volumemoves.zonal-csi.github.io
      specDescriptors:
      - description: Cancelled rolls back the replica that is moving, unless a pod
          has run on its new volumes, and ends the move. Replicas that have moved
          stay where they are.
        displayName: Cancelled
        path: cancelled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: FromLatestSnapshot is for a zone that is down. A replica is restored
          from its newest completed snapshots, and LOSES EVERY WRITE SINCE, if it
          has no Ready pod and its node is not Ready, its volume has failed, or no
          new snapshot can be had. A pod on such a node is deleted by force. The old
          volumes are kept until they are deleted by hand.
        displayName: From Latest Snapshot
        path: fromLatestSnapshot
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: FSType is the filesystem of a volume whose PersistentVolume names
          none.
        displayName: Fs Type
        path: fsType
      - description: IgnoreNodes moves a replica even if no node of the zone can run
          its pod yet, as when an autoscaler will add one.
        displayName: Ignore Nodes
        path: ignoreNodes
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: KeepOldVolumesFor is how long a replica's old volumes are kept,
          such as 7d or 12h. After that they are deleted, once the new volumes are
          healthy and a pod has mounted them.
        displayName: Keep Old Volumes For
        path: keepOldVolumesFor
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Paused stops no further pod. A replica that is already down is
          finished.
        displayName: Paused
        path: paused
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: ProgressDeadlineSeconds is how long a replica may make no progress
          before it is rolled back.
        displayName: Progress Deadline Seconds
        path: progressDeadlineSeconds
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Source names the object whose volumes move. It is in the VolumeMove's
          namespace.
        displayName: Source
        path: source
      - description: Kind is the object's kind. A PVC that changes its zone takes
          the other PVCs of its pods with it.
        displayName: Kind
        path: source.kind
      - description: Name is the object's name.
        displayName: Name
        path: source.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Ordinals picks replicas of a StatefulSet. By default every replica
          that has PVCs moves.
        displayName: Ordinals
        path: source.ordinals
      - description: StorageClassName is the StorageClass to move to, whose parameters
          the new volumes get. By default each volume keeps its class, type, performance
          and encryption.
        displayName: Storage Class Name
        path: storageClassName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Zone is the name of the Availability Zone to move to. By default
          each volume stays in its zone.
        displayName: Zone
        path: zone
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: Conditions are Accepted, Progressing, Complete and Failed.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Message says what the move is waiting for, or why it ended.
        displayName: Message
        path: message
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Moved counts the replicas that are where the spec wants them,
          as in 1/3.
        displayName: Moved
        path: moved
        x-descriptors:
        - urn:alm:descriptor:text
      - description: ObservedGeneration is the generation of the spec that this status
          is for.
        displayName: Observed Generation
        path: observedGeneration
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Phase is Pending, Running, Paused, Succeeded, Failed or Cancelled.
        displayName: Phase
        path: phase
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Replicas are in the order in which they move.
        displayName: Replicas
        path: replicas
        x-descriptors:
        - urn:alm:descriptor:text
      - description: CompletionTime is when the replica had moved, or was rolled back.
        displayName: Replicas[0] completion Time
        path: replicas[0].completionTime
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Failure is why the replica is, or was, rolled back.
        displayName: Replicas[0] failure
        path: replicas[0].failure
        x-descriptors:
        - urn:alm:descriptor:text
      - description: FromZone is the zone of the old volumes.
        displayName: Replicas[0] from Zone
        path: replicas[0].fromZone
        x-descriptors:
        - urn:alm:descriptor:text
      - description: LastProgressTime is the time from which progressDeadlineSeconds
          counts.
        displayName: Replicas[0] last Progress Time
        path: replicas[0].lastProgressTime
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Message says what the step is waiting for.
        displayName: Replicas[0] message
        path: replicas[0].message
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Name is that of the pod, the Deployment or the PVC.
        displayName: Replicas[0] name
        path: replicas[0].name
        x-descriptors:
        - urn:alm:descriptor:text
      - description: OldPersistentVolumes are those that the PVCs had when this replica's
          move began.
        displayName: Replicas[0] old Persistent Volumes
        path: replicas[0].oldPersistentVolumes
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Phase is Pending, Preparing, Moving, Starting, Moved, Unchanged,
          RollingBack or RolledBack.
        displayName: Replicas[0] phase
        path: replicas[0].phase
        x-descriptors:
        - urn:alm:descriptor:text
      - description: PVCs are the replica's PVCs.
        displayName: Replicas[0] pvcs
        path: replicas[0].pvcs
        x-descriptors:
        - urn:alm:descriptor:text
      - description: 'RecoveryPoint is set with fromLatestSnapshot: writes after this
          time are not on the new volumes.'
        displayName: Replicas[0] recovery Point
        path: replicas[0].recoveryPoint
        x-descriptors:
        - urn:alm:descriptor:text
      - description: SnapshotPercent is EC2's progress with the snapshot that the
          step is waiting for.
        displayName: Replicas[0] snapshot Percent
        path: replicas[0].snapshotPercent
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Step is the step that is under way.
        displayName: Replicas[0] step
        path: replicas[0].step
        x-descriptors:
        - urn:alm:descriptor:text
      - description: StopTime is when the replica's pods were evicted.
        displayName: Replicas[0] stop Time
        path: replicas[0].stopTime
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Warnings are what the move cannot keep or check.
        displayName: Replicas[0] warnings
        path: replicas[0].warnings
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: VolumePolicy says what zonal-manager does for the PVCs that name
        it, or whose StorageClass names it, in the annotation zonal-csi.github.io/volume-policy.
      displayName: Volume Policy
      kind: VolumePolicy
      name: volumepolicies.zonal-csi.github.io
      specDescriptors:
      - description: AutoExpand raises a PVC's request before its filesystem is full.
        displayName: Auto Expand
        path: autoExpand
      - description: InodeThreshold is the same for the filesystem's inodes.
        displayName: Inode Threshold
        path: autoExpand.inodeThreshold
      - description: MaxSize is the size beyond which no PVC is expanded. It is rounded
          down to whole GiB. EBS cannot shrink a volume.
        displayName: Max Size
        path: autoExpand.maxSize
      - description: MinStep is the least expansion, as a size.
        displayName: Min Step
        path: autoExpand.minStep
      - description: RecommendOnly reports the size that each PVC would be expanded
          to, in an event and a metric, and expands none.
        displayName: Recommend Only
        path: autoExpand.recommendOnly
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Step is the least expansion, as a percentage of the PVC's size.
          An expansion is larger if the volume would otherwise fill before EC2 allows
          the next.
        displayName: Step
        path: autoExpand.step
      - description: Threshold is the percentage of the filesystem's bytes in use,
          as df shows it, at which the PVC is expanded.
        displayName: Threshold
        path: autoExpand.threshold
      - description: Snapshots takes VolumeSnapshots on a schedule, and deletes those
          that are no longer to be kept.
        displayName: Snapshots
        path: snapshots
      - description: Keep says which of a PVC's ready snapshots are kept. The others
          are deleted.
        displayName: Keep
        path: snapshots.keep
      - description: Daily is the same for days.
        displayName: Daily
        path: snapshots.keep.daily
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Hourly keeps the newest of an hour, for this many of the latest
          hours that have one.
        displayName: Hourly
        path: snapshots.keep.hourly
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Last keeps this many of the newest.
        displayName: Last
        path: snapshots.keep.last
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Weekly is the same for weeks, which start on Monday.
        displayName: Weekly
        path: snapshots.keep.weekly
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: Schedule is in cron format, such as "0 2 * * *", or is a macro
          such as @hourly or "@every 6h".
        displayName: Schedule
        path: snapshots.schedule
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: TimeZone is that of the schedule, and of the hours, days and
          weeks of keep. It is a name in the tz database, such as Europe/Berlin.
        displayName: Time Zone
        path: snapshots.timeZone
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: VolumeGroupSnapshotClassName, if set, has the PVCs of a running
          pod taken together, in a VolumeGroupSnapshot of this class.
        displayName: Volume Group Snapshot Class Name
        path: snapshots.volumeGroupSnapshotClassName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: VolumeSnapshotClassName is the class of the VolumeSnapshots.
          Without it, they get the driver's default class.
        displayName: Volume Snapshot Class Name
        path: snapshots.volumeSnapshotClassName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: PVCs is the number that the manager watches. Raw block volumes
          and those of another autoscaler are not among them.
        displayName: Auto Expand pvcs
        path: autoExpand.pvcs
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Conditions has AutoExpandDegraded and SnapshotsDegraded.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: NextScheduleTime is unset while the schedule is invalid.
        displayName: Snapshots next Schedule Time
        path: snapshots.nextScheduleTime
        x-descriptors:
        - urn:alm:descriptor:text
      - description: PVCs is the number that have the policy. Those of other drivers
          are not among them.
        displayName: Snapshots pvcs
        path: snapshots.pvcs
        x-descriptors:
        - urn:alm:descriptor:text
      - description: UngroupedPVCs is how many of them were last taken singly, although
          the policy has a group class, since no running pod had them.
        displayName: Snapshots ungrouped PVCs
        path: snapshots.ungroupedPVCs
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
  description: |
    Installs, configures, upgrades and removes Zonal, a CSI driver for Amazon EBS.

    Create a ZonalDriver named cluster. An empty spec gives a working driver in kube-system, and a
    StorageClass named zonal. The controller needs an AWS identity: the nodes' role, spec.roleARN, or
    key_id and access_key in the Secret aws-secret in kube-system.

    With spec.manager.volumeMoves.enabled, a VolumeMove moves a workload's volumes to another Availability
    Zone or StorageClass. With spec.manager.autoExpand.enabled, a VolumePolicy expands PVCs before they fill.
    With spec.manager.snapshotSchedules.enabled, it takes snapshots on a schedule.
    With spec.manager.failover.enabled, the pods and volumes of a stopped or terminated instance move to other nodes.

    To uninstall, delete the ZonalDriver before the operator. It waits while volumes are attached, and
    never deletes a volume or snapshot.
  displayName: Zonal
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - zonaldrivers
          verbs:
          - get
          - list
          - watch
          - patch
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - zonaldrivers/status
          verbs:
          - update
        - apiGroups:
          - ""
          - events.k8s.io
          resources:
          - events
          verbs:
          - create
          - patch
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - clusterroles
          - clusterrolebindings
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - rbac.authorization.k8s.io
          resourceNames:
          - ebs-csi-node-role
          - ebs-external-attacher-role
          - ebs-external-provisioner-role
          - ebs-external-resizer-role
          - ebs-external-snapshotter-role
          - ebs-metadata-labeler-role
          - zonal-auto-expand
          - zonal-failover
          - zonal-snapshot-schedules
          - zonal-volume-moves
          - zonal-volume-moves-edit
          - zonal-volume-moves-view
          - zonal-volume-policies-view
          resources:
          - clusterroles
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - rbac.authorization.k8s.io
          resourceNames:
          - ebs-csi-attacher-binding
          - ebs-csi-metadata-labeler-binding
          - ebs-csi-node-getter-binding
          - ebs-csi-provisioner-binding
          - ebs-csi-resizer-binding
          - ebs-csi-snapshotter-binding
          - zonal-auto-expand
          - zonal-failover
          - zonal-snapshot-schedules
          - zonal-volume-moves
          resources:
          - clusterrolebindings
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - storage.k8s.io
          resources:
          - csidrivers
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - storage.k8s.io
          resourceNames:
          - ebs.csi.aws.com
          resources:
          - csidrivers
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - storage.k8s.io
          resources:
          - storageclasses
          verbs:
          - get
          - list
          - watch
          - create
          - update
          - delete
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshotclasses
          verbs:
          - get
          - list
          - watch
          - create
          - update
          - delete
        - apiGroups:
          - apps
          resources:
          - daemonsets
          verbs:
          - list
        - apiGroups:
          - ""
          resources:
          - namespaces
          verbs:
          - list
        - apiGroups:
          - groupsnapshot.storage.k8s.io
          resources:
          - volumegroupsnapshots
          - volumegroupsnapshotcontents
          verbs:
          - list
        - apiGroups:
          - ""
          resources:
          - nodes
          verbs:
          - get
          - list
          - watch
          - patch
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - list
          - watch
        - apiGroups:
          - ""
          resources:
          - persistentvolumes
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - delete
        - apiGroups:
          - ""
          resources:
          - persistentvolumeclaims
          verbs:
          - get
          - list
          - watch
          - update
        - apiGroups:
          - ""
          resources:
          - persistentvolumeclaims/status
          verbs:
          - patch
        - apiGroups:
          - storage.k8s.io
          resources:
          - csinodes
          - volumeattributesclasses
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - storage.k8s.io
          resources:
          - volumeattachments
          verbs:
          - get
          - list
          - watch
          - patch
        - apiGroups:
          - storage.k8s.io
          resources:
          - volumeattachments/status
          verbs:
          - patch
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshots
          verbs:
          - get
          - list
          - watch
          - update
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshotcontents
          verbs:
          - get
          - list
          - watch
          - update
          - patch
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshotcontents/status
          verbs:
          - update
          - patch
        - apiGroups:
          - groupsnapshot.storage.k8s.io
          resources:
          - volumegroupsnapshotclasses
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - groupsnapshot.storage.k8s.io
          resources:
          - volumegroupsnapshotcontents
          verbs:
          - get
          - watch
          - update
          - patch
        - apiGroups:
          - groupsnapshot.storage.k8s.io
          resources:
          - volumegroupsnapshotcontents/status
          verbs:
          - update
          - patch
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - volumemoves
          verbs:
          - get
          - list
          - watch
          - create
          - update
          - patch
          - delete
          - deletecollection
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - volumemoves/status
          verbs:
          - update
        - apiGroups:
          - ""
          resources:
          - persistentvolumeclaims
          verbs:
          - create
          - delete
        - apiGroups:
          - ""
          resources:
          - persistentvolumes
          verbs:
          - update
        - apiGroups:
          - apps
          resources:
          - statefulsets
          - deployments
          verbs:
          - get
          - list
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - get
        - apiGroups:
          - ""
          resources:
          - pods/eviction
          verbs:
          - create
        - apiGroups:
          - ""
          resources:
          - resourcequotas
          - events
          verbs:
          - list
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshotcontents
          verbs:
          - create
          - delete
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - volumepolicies
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - zonal-csi.github.io
          resources:
          - volumepolicies/status
          verbs:
          - patch
        - apiGroups:
          - ""
          resources:
          - persistentvolumeclaims
          verbs:
          - patch
        - apiGroups:
          - ""
          resources:
          - resourcequotas
          - limitranges
          verbs:
          - list
          - watch
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshots
          verbs:
          - create
          - patch
          - delete
        - apiGroups:
          - groupsnapshot.storage.k8s.io
          resources:
          - volumegroupsnapshots
          verbs:
          - watch
          - create
          - patch
          - delete
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - delete
        - apiGroups:
          - ""
          resources:
          - serviceaccounts
          - configmaps
          - services
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - ""
          resourceNames:
          - ebs-csi-controller-sa
          - ebs-csi-node-sa
          resources:
          - serviceaccounts
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - ""
          resourceNames:
          - ebs-csi-node-config
          resources:
          - configmaps
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - ""
          resourceNames:
          - ebs-csi-controller
          - ebs-csi-controller-attacher
          - ebs-csi-controller-liveness-probe
          - ebs-csi-controller-manager
          - ebs-csi-controller-provisioner
          - ebs-csi-controller-resizer
          - ebs-csi-controller-snapshotter
          - ebs-csi-controller-volumemodifier
          - ebs-csi-node
          resources:
          - services
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - apps
          resources:
          - deployments
          - daemonsets
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - apps
          resourceNames:
          - ebs-csi-controller
          resources:
          - deployments
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - apps
          resourceNames:
          - ebs-csi-node
          resources:
          - daemonsets
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - policy
          resources:
          - poddisruptionbudgets
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - policy
          resourceNames:
          - ebs-csi-controller
          resources:
          - poddisruptionbudgets
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - roles
          - rolebindings
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - rbac.authorization.k8s.io
          resourceNames:
          - ebs-csi-controller-scc
          - ebs-csi-leases-role
          - ebs-csi-node-scc
          - ebs-csi-volume-modifier-role
          - zonal-auto-expand
          - zonal-manager
          - zonal-volume-moves
          resources:
          - roles
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - rbac.authorization.k8s.io
          resourceNames:
          - ebs-csi-controller-scc
          - ebs-csi-leases-rolebinding
          - ebs-csi-node-scc
          - ebs-csi-volume-modifier-binding
          - zonal-auto-expand
          - zonal-manager
          - zonal-volume-moves
          resources:
          - rolebindings
          verbs:
          - get
          - update
          - delete
        - apiGroups:
          - ""
          resourceNames:
          - aws-secret
          resources:
          - secrets
          verbs:
          - get
          - list
          - watch
          - delete
        - apiGroups:
          - ""
          resources:
          - secrets
          verbs:
          - create
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - list
          - watch
          - patch
          - delete
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - get
          - create
          - update
          - delete
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - list
          - watch
        - apiGroups:
          - snapshot.storage.k8s.io
          resources:
          - volumesnapshots
          verbs:
          - create
          - patch
          - delete
        - apiGroups:
          - security.openshift.io
          resourceNames:
          - nonroot-v2
          - privileged
          resources:
          - securitycontextconstraints
          verbs:
          - use
        serviceAccountName: zonal-operator
      deployments:
      - label:
          app.kubernetes.io/name: zonal-operator
        name: zonal-operator
        spec:
          replicas: 1
          selector:
            matchLabels:
              app.kubernetes.io/name: zonal-operator
          strategy: {}
          template:
            metadata:
              labels:
                app.kubernetes.io/name: zonal-operator
            spec:
              containers:
              - env:
                - name: POD_NAME
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.name
                - name: POD_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.namespace
                - name: RELATED_IMAGE_ATTACHER
                  value: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
                - name: RELATED_IMAGE_DRIVER
                  value: localhost/zonal-driver:dev
                - name: RELATED_IMAGE_LIVENESS_PROBE
                  value: registry.k8s.io/sig-storage/livenessprobe:v2.19.0
                - name: RELATED_IMAGE_PROVISIONER
                  value: registry.k8s.io/sig-storage/csi-provisioner:v6.4.1
                - name: RELATED_IMAGE_REGISTRAR
                  value: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0
                - name: RELATED_IMAGE_RESIZER
                  value: registry.k8s.io/sig-storage/csi-resizer:v2.3.1
                - name: RELATED_IMAGE_SNAPSHOTTER
                  value: registry.k8s.io/sig-storage/csi-snapshotter:v8.7.1
                - name: RELATED_IMAGE_VOLUME_MODIFIER
                  value: public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s:v0.9.5-eksbuild.5
                image: localhost/zonal-operator:dev
                imagePullPolicy: IfNotPresent
                livenessProbe:
                  failureThreshold: 6
                  httpGet:
                    path: /healthz
                    port: health
                  timeoutSeconds: 3
                name: operator
                ports:
                - containerPort: 8080
                  name: metrics
                - containerPort: 8081
                  name: health
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: health
                  periodSeconds: 3
                  timeoutSeconds: 3
                resources:
                  requests:
                    cpu: 10m
                    memory: 64Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                terminationMessagePolicy: FallbackToLogsOnError
              nodeSelector:
                kubernetes.io/os: linux
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: zonal-operator
              tolerations:
              - key: CriticalAddonsOnly
                operator: Exists
              - key: ebs.csi.aws.com/agent-not-ready
                operator: Exists
      permissions:
      - rules:
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - create
        - apiGroups:
          - coordination.k8s.io
          resourceNames:
          - zonal-operator
          resources:
          - leases
          verbs:
          - get
          - update
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - get
        serviceAccountName: zonal-operator
    strategy: deployment
  installModes:
  - supported: false
    type: OwnNamespace
  - supported: false
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - aws
  - csi
  - ebs
  - storage
  maturity: alpha
  minKubeVersion: 1.25.0
  provider:
    name: Zonal
  relatedImages:
  - image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
    name: attacher
  - image: localhost/zonal-driver:dev
    name: driver
  - image: registry.k8s.io/sig-storage/livenessprobe:v2.19.0
    name: liveness-probe
  - image: localhost/zonal-operator:dev
    name: operator
  - image: registry.k8s.io/sig-storage/csi-provisioner:v6.4.1
    name: provisioner
  - image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0
    name: registrar
  - image: registry.k8s.io/sig-storage/csi-resizer:v2.3.1
    name: resizer
  - image: registry.k8s.io/sig-storage/csi-snapshotter:v8.7.1
    name: snapshotter
  - image: public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s:v0.9.5-eksbuild.5
    name: volume-modifier
  version: 0.2.0

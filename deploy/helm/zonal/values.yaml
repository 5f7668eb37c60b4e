# The names are those of aws-ebs-csi-driver's chart; docs/reference/helm-values.md lists the differences.
# After changing this file in the repository, run `make generate`, which writes files/defaults.yaml from it.

image:
  # Nothing is published: build and push an image, and name it here.
  repository: localhost/zonal-driver
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # A prefix for every repository, including the sidecars'.
  containerRegistry: ""
imagePullSecrets: []

# Part of the selectors, so it cannot change in an upgrade.
nameOverride: aws-ebs-csi-driver
customLabels: {}

# online, or offline to expand a volume only while no pod uses it.
expansionMode: online
# Serves VolumeGroupSnapshots. The controller's role needs ec2:CreateSnapshots.
volumeGroupSnapshots: false
# Admits the pods under OpenShift's security context constraints.
openshift: false
# Leaves out everything but the node plugin and the classes that are listed below.
nodeComponentOnly: false
# Leaves fsGroupPolicy out of the CSIDriver.
useOldCSIDriver: false
# How often kubelet refreshes the attach limit: raised to at least 10, 0 for never, -1 for the default of 10,
# or of 300 if node.metadataSources starts with metadata-labeler.
nodeAllocatableUpdatePeriodSeconds: -1
# Sets every log level to 5, and controller.sdkDebugLog.
debugLogs: false
# Gives the driver Go's FIPS 140 mode and AWS's FIPS endpoints.
fips: false

# The controller's access key, if this Secret exists.
awsAccessSecret:
  name: aws-secret
  keyId: key_id
  accessKey: access_key
  # The key that holds the backends file, if there is one. It needs controller.region.
  topology: topology

# What nodes report in addition to their Availability Zone. The controller gets the same settings.
topology:
  # Any of region, zone-id and account. Nodes in more than one AWS account need the key account.
  keys: []
  # Keys of Node labels.
  labels: []
  # Fixed keys and values.
  segments: {}

# For the controller's calls to AWS.
proxy:
  http_proxy: ""
  # Instance metadata, the Pod Identity agent and the API server are always added.
  no_proxy: ""
  # In place of the two above: a ConfigMap with the same two keys.
  configMap: ""
  # A ConfigMap of PEM certificates to trust as well as the image's.
  caConfigMap: ""

# The class named zonal: encrypted gp3.
zonalStorageClass:
  enabled: true
# The VolumeSnapshotClass named zonal, where the cluster has that kind.
zonalSnapshotClass:
  enabled: true
# The class named ebs-csi-default-sc, marked as the cluster's default.
defaultStorageClass:
  enabled: false
# Each has a name, and may have annotations, labels and the fields of its kind.
storageClasses: []
volumeSnapshotClasses: []

controller:
  # If empty, it is read from instance metadata.
  region: ""
  # May be a Helm template, as may podAnnotations and serviceAccount.annotations of the controller.
  k8sTagClusterId: ""
  # What the attacher's list covers: cluster, account (which reads every volume in the region each minute) or none.
  listVolumes: cluster
  # Tags volumes with the names of their PVCs.
  extraCreateMetadata: true
  # For every volume and snapshot. No key or value may contain a comma.
  extraVolumeTags: {}
  defaultFsType: ext4
  enableNodeLocalVolumes: false
  userAgentExtra: ""
  replicaCount: 2
  logLevel: 2
  # text or json.
  loggingFormat: text
  sdkDebugLog: false
  # Either of otelServiceName and otelExporterEndpoint turns tracing on.
  otelTracing: {}
  # Flags of the driver, such as --default-zone=us-west-2a.
  additionalArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  dnsConfig: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  revisionHistoryLimit: 10
  deploymentAnnotations: {}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
    # Replaces maxUnavailable.
    minAvailable: ""
    unhealthyPodEvictionPolicy: AlwaysAllow
  serviceAccount:
    create: true
    name: ebs-csi-controller-sa
    # For IRSA, eks.amazonaws.com/role-arn.
    annotations: {}
    automountServiceAccountToken: true
  priorityClassName: system-cluster-critical
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto, hybrid]}
  # A constraint with no labelSelector gets the controller's selector.
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      matchLabelKeys: [pod-template-hash]
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      matchLabelKeys: [pod-template-hash]
  resources:
    requests: {cpu: 10m, memory: 40Mi}
    limits: {memory: 256Mi}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  socketDirVolume:
    emptyDir: {}
  # The driver's metrics and the sidecars', each behind a Service.
  enableMetrics: false
  # Where the driver serves its metrics, as HOST:PORT. If empty: :3301 with enableMetrics, otherwise disabled.
  httpEndpoint: ""
  enablePrometheusAnnotations: true
  # Created when metrics are enabled, if the cluster has this kind or forceEnable is set.
  serviceMonitor:
    forceEnable: false
    labels: {}
    interval: 15s
    relabelings: []
  # Adds the sidecar volumemodifier, which applies a PVC's annotations to its volume.
  volumeModificationFeature: {enabled: false}

# zonal-manager, a container of the controller's pod. It runs, from the driver's image, if any feature is enabled.
manager:
  # Carries out VolumeMoves. The cluster needs the snapshot CRDs and controller.
  volumeMoves:
    enabled: false
  # Expands the PVCs whose VolumePolicy has autoExpand. The node plugins then serve their filesystems' usage on port 3310.
  autoExpand:
    enabled: false
  # Takes and deletes the snapshots of the PVCs whose VolumePolicy has snapshots, and deletes expired final snapshots.
  # The cluster needs the snapshot CRDs and controller.
  snapshotSchedules:
    enabled: false
  # Taints a node out-of-service when it is not Ready and its instance is stopped or terminated.
  failover:
    enabled: false
    # How many nodes may be failing over at once.
    maxNodes: 3
  logLevel: 2
  additionalArgs: []
  env: []
  # If empty, these two are the controller's resources and containerSecurityContext.
  resources: {}
  securityContext: {}

node:
  enableLinux: true
  kubeletPath: /var/lib/kubelet
  # Set at most one of these two. If both are empty, the attach limit is computed from the instance.
  volumeAttachLimit: ""
  reservedVolumeAttachments: ""
  # Labels volumes with a mount option. Every node must have SELinux.
  selinux: false
  # Reaches instance metadata where its hop limit is 1.
  hostNetwork: false
  # Tried in order. Defaults to imds,kubernetes. The source metadata-labeler needs sidecars.metadataLabeler.
  metadataSources: ""
  legacyXFS: false
  namespaceOverride: ""
  logLevel: 2
  loggingFormat: text
  otelTracing: {}
  # The driver's metrics, NVMe statistics among them, on port 3302.
  enableMetrics: false
  enablePrometheusAnnotations: true
  serviceMonitor:
    forceEnable: false
    labels: {}
    interval: 15s
    relabelings: []
  # Flags of the driver, such as --fsck-policy=never.
  additionalArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  dnsConfig: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  revisionHistoryLimit: 10
  daemonSetAnnotations: {}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  serviceAccount:
    create: true
    name: ebs-csi-node-sa
    annotations: {}
    automountServiceAccountToken: true
    # Withholds permission to patch Nodes, so the start-up taint is not removed.
    disableMutation: false
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 60
  tolerateAllTaints: true
  # Used when tolerateAllTaints is off.
  tolerations:
    - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto, hybrid]}
  # No memory limit: e2fsck needs memory in proportion to the volume's size, and a limit would kill it.
  resources:
    requests: {cpu: 10m, memory: 40Mi}
  securityContext:
    runAsUser: 0
    runAsGroup: 0
  containerSecurityContext:
    privileged: true
    readOnlyRootFilesystem: true

  # Adds the DaemonSet ebs-csi-node-windows, which runs aws-ebs-csi-driver's node plugin on Windows nodes.
  # If empty, it is true, unless the driver is already installed without that DaemonSet or openshift is set.
  enableWindows: ""
  # Runs it in HostProcess containers, which need no CSI Proxy.
  windowsHostProcess: false
  windowsImage:
    repository: public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver
    tag: v1.63.1

# NAME: {values as under node} adds the DaemonSet ebs-csi-node-NAME. No two may share a node.
additionalDaemonSets: {}

# A sidecar whose resources are empty gets the controller's.
sidecars:
  # Which build supplies an empty repository or tag below: upstream or aws, as pinned in files/sidecars.yaml.
  # If empty, the chart chooses: see docs/reference/helm-values.md.
  build: ""
  provisioner:
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    # It can be turned off only with one replica.
    # An empty retryPeriod is 500ms for the provisioner and the attacher, and 1s for the others: see docs/explanation/rollouts.md.
    leaderElection: {enabled: true, leaseDuration: "", renewDeadline: "", retryPeriod: ""}
    additionalClusterRoleRules: []
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  attacher:
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    leaderElection: {enabled: true, leaseDuration: "", renewDeadline: "", retryPeriod: ""}
    additionalClusterRoleRules: []
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  resizer:
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    leaderElection: {enabled: true, leaseDuration: "", renewDeadline: "", retryPeriod: ""}
    additionalClusterRoleRules: []
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  snapshotter:
    # Adds this sidecar even where the cluster has no snapshot CRDs.
    forceEnable: false
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    leaderElection: {enabled: true, leaseDuration: "", renewDeadline: "", retryPeriod: ""}
    additionalClusterRoleRules: []
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  # Runs with controller.volumeModificationFeature.enabled. Only AWS builds it, and it follows the resizer's Lease.
  volumemodifier:
    image: {repository: public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s, tag: v0.9.5-eksbuild.5, pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    volumeMounts: []
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  livenessProbe:
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    additionalArgs: []
    env: []
    resources:
      requests: {cpu: 10m, memory: 40Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
  nodeDriverRegistrar:
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    logLevel: 2
    additionalArgs: []
    env: []
    resources:
      requests: {cpu: 10m, memory: 40Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    healthPort: 9809
    livenessProbe:
      httpGet: {path: /healthz, port: healthz-ndr}
      initialDelaySeconds: 10
      timeoutSeconds: 15
  # Labels Nodes for the source metadata-labeler, which node.metadataSources must then list.
  metadataLabeler:
    enabled: false
    logLevel: 2
    additionalArgs: []
    # Added to the variables of the controller's driver.
    env: []
    # These two default to the controller's.
    resources: {}
    securityContext: {}

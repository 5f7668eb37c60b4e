# Generated from values.yaml by `make generate`. DO NOT EDIT.

image:
  repository: localhost/zonal-driver
  tag: ""
  pullPolicy: IfNotPresent
  containerRegistry: ""
imagePullSecrets: []

nameOverride: aws-ebs-csi-driver
customLabels: {}

expansionMode: online
volumeGroupSnapshots: false
openshift: false
nodeComponentOnly: false
useOldCSIDriver: false
nodeAllocatableUpdatePeriodSeconds: -1
debugLogs: false
fips: false

awsAccessSecret:
  name: aws-secret
  keyId: key_id
  accessKey: access_key
  topology: topology

topology:
  keys: []
  labels: []
  segments: {}

proxy:
  http_proxy: ""
  no_proxy: ""
  configMap: ""
  caConfigMap: ""

zonalStorageClass:
  enabled: true
zonalSnapshotClass:
  enabled: true
defaultStorageClass:
  enabled: false
storageClasses: []
volumeSnapshotClasses: []

controller:
  region: ""
  k8sTagClusterId: ""
  listVolumes: cluster
  extraCreateMetadata: true
  extraVolumeTags: {}
  defaultFsType: ext4
  enableNodeLocalVolumes: false
  userAgentExtra: ""
  replicaCount: 2
  logLevel: 2
  loggingFormat: text
  sdkDebugLog: false
  otelTracing: {}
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
    minAvailable: ""
    unhealthyPodEvictionPolicy: AlwaysAllow
  serviceAccount:
    create: true
    name: ebs-csi-controller-sa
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
  enableMetrics: false
  httpEndpoint: ""
  enablePrometheusAnnotations: true
  serviceMonitor:
    forceEnable: false
    labels: {}
    interval: 15s
    relabelings: []
  volumeModificationFeature: {enabled: false}

manager:
  volumeMoves:
    enabled: false
  autoExpand:
    enabled: false
  snapshotSchedules:
    enabled: false
  failover:
    enabled: false
    maxNodes: 3
  logLevel: 2
  additionalArgs: []
  env: []
  resources: {}
  securityContext: {}

node:
  enableLinux: true
  kubeletPath: /var/lib/kubelet
  volumeAttachLimit: ""
  reservedVolumeAttachments: ""
  selinux: false
  hostNetwork: false
  metadataSources: ""
  legacyXFS: false
  namespaceOverride: ""
  logLevel: 2
  loggingFormat: text
  otelTracing: {}
  enableMetrics: false
  enablePrometheusAnnotations: true
  serviceMonitor:
    forceEnable: false
    labels: {}
    interval: 15s
    relabelings: []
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
    disableMutation: false
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 60
  tolerateAllTaints: true
  tolerations:
    - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto, hybrid]}
  resources:
    requests: {cpu: 10m, memory: 40Mi}
  securityContext:
    runAsUser: 0
    runAsGroup: 0
  containerSecurityContext:
    privileged: true
    readOnlyRootFilesystem: true

  enableWindows: ""
  windowsHostProcess: false
  windowsImage:
    repository: public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver
    tag: v1.63.1

additionalDaemonSets: {}

sidecars:
  build: ""
  provisioner:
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
  metadataLabeler:
    enabled: false
    logLevel: 2
    additionalArgs: []
    env: []
    resources: {}
    securityContext: {}

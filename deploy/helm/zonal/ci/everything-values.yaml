# Everything that needs no third-party CRD, for rendering and dry runs.
image:
  repository: zonal-driver
  tag: v1
  containerRegistry: registry.example.com
imagePullSecrets: [registry]
customLabels: {team: storage}
expansionMode: offline
topology:
  keys: [region, zone-id, account]
  labels: [example.com/rack]
  segments: {example.com/site: north}
openshift: true
fips: true
nodeAllocatableUpdatePeriodSeconds: 60
proxy:
  http_proxy: http://proxy.example.com:3128
  no_proxy: .example.com
  caConfigMap: ebs-csi-ca
defaultStorageClass:
  enabled: true
storageClasses:
  - name: fast
    reclaimPolicy: Retain
    allowVolumeExpansion: true
    mountOptions: [noatime]
    parameters: {type: io2, iops: 10000, encrypted: true}
    allowedTopologies:
      - matchLabelExpressions:
          - {key: topology.kubernetes.io/zone, values: [us-west-2a]}
controller:
  region: us-west-2
  k8sTagClusterId: production
  listVolumes: account
  defaultFsType: xfs
  replicaCount: 3
  enableMetrics: true
  httpEndpoint: 0.0.0.0:8080
  extraVolumeTags: {team: storage, claim: "{{ .PVCName }}"}
  enableNodeLocalVolumes: true
  volumeModificationFeature: {enabled: true}
  userAgentExtra: helm
  sdkDebugLog: true
  loggingFormat: json
  otelTracing: {otelServiceName: ebs-csi-controller, otelExporterEndpoint: "http://collector.example.com:4317"}
  additionalArgs: [--default-zone=us-west-2a]
  env:
    - {name: GOMAXPROCS, value: 2}
  envFrom:
    - configMapRef: {name: settings, optional: true}
  volumes:
    - {name: scratch, emptyDir: {}}
  volumeMounts:
    - {name: scratch, mountPath: /scratch}
  podAnnotations: {example.com/scrape: true}
  podLabels: {tier: control}
  podDisruptionBudget: {minAvailable: 2}
  serviceAccount:
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/zonal
manager:
  volumeMoves: {enabled: true}
  autoExpand: {enabled: true}
  snapshotSchedules: {enabled: true}
  failover: {enabled: true, maxNodes: 5}
  logLevel: 4
  resources:
    requests: {cpu: 20m, memory: 64Mi}
node:
  kubeletPath: /var/lib/k0s/kubelet
  selinux: true
  enableMetrics: true
  legacyXFS: true
  metadataSources: kubernetes,imds
  loggingFormat: json
  hostNetwork: true
  tolerateAllTaints: false
  reservedVolumeAttachments: 2
  nodeSelector: {size: small}
  additionalArgs: [--fsck-policy=never]
additionalDaemonSets:
  large:
    nodeSelector: {size: large}
    volumeAttachLimit: 100
sidecars:
  metadataLabeler:
    enabled: true
    additionalArgs: [--http-endpoint=:3311]
  provisioner:
    leaderElection: {leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 5s}
    additionalArgs: [--retry-interval-max=30m]
    additionalClusterRoleRules:
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  snapshotter:
    forceEnable: true

# Every release's CRD must take this.
apiVersion: zonal-csi.github.io/v1alpha1
kind: ZonalDriver
metadata:
  name: cluster
spec:
  region: us-west-2
  clusterID: production
  tags: {team: storage}
  metrics: true
  controller:
    resources: {requests: {cpu: 20m}, limits: {memory: 512Mi}}
  config:
    defaults: {forceDetachAfter: 1h30m}
    nodes:
      - selector: {matchLabels: {kubernetes.io/hostname: node-3}}
        volumeAttachLimit: 20
  storageClasses:
    - {name: zonal, default: true}
    - {name: fast, parameters: {type: io2, iops: "4000"}}
  volumeSnapshotClass: {}

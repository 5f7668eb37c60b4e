apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: databases
  annotations:
    zonal-csi.github.io/volume-policy: hourly
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  encrypted: "true"
  # A deleted PVC can be restored for this long.
  finalSnapshotRetention: 7d

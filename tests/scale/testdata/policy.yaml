apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: databases
spec:
  autoExpand:
    maxSize: 200Gi
  snapshots:
    schedule: "0 0 29 2 *" # So that no run is due during the test.
    keep: {last: 100}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: databases
  annotations:
    zonal-csi.github.io/volume-policy: databases
provisioner: ebs.csi.aws.com
allowVolumeExpansion: true

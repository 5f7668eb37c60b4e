apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: databases
spec:
  autoExpand:
    maxSize: 200Gi
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: databases
  annotations:
    zonal-csi.github.io/volume-policy: databases
provisioner: ebs.csi.aws.com
allowVolumeExpansion: true

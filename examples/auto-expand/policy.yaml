apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: up-to-10gi
spec:
  autoExpand:
    threshold: 80%
    step: 20%
    minStep: 1Gi
    maxSize: 10Gi

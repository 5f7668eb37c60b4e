apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: ebs.csi.aws.com
spec:
  attachRequired: true
  podInfoOnMount: false
  # The default policy skips ReadWriteOncePod volumes, which then stay owned by root.
  fsGroupPolicy: File
  # Network interfaces take up attachment slots as they come and go.
  nodeAllocatableUpdatePeriodSeconds: 10

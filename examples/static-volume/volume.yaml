apiVersion: v1
kind: PersistentVolume
metadata:
  name: existing-volume
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  capacity:
    storage: 1Gi
  # The EBS volume outlives this object.
  persistentVolumeReclaimPolicy: Retain
  csi:
    driver: ebs.csi.aws.com
    volumeHandle: vol-0123456789abcdef0
    fsType: ext4
  # The volume's zone. Without it, the pod may land where the volume cannot attach.
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}

apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: zonal
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
driver: ebs.csi.aws.com
deletionPolicy: Delete

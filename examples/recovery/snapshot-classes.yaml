# A snapshot of either class is ready once its copy in us-east-1 is complete.
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: copied
driver: ebs.csi.aws.com
deletionPolicy: Delete
parameters:
  copySnapshotToRegion: us-east-1
---
apiVersion: groupsnapshot.storage.k8s.io/v1
kind: VolumeGroupSnapshotClass
metadata:
  name: copied
driver: ebs.csi.aws.com
deletionPolicy: Delete
parameters:
  copySnapshotToRegion: us-east-1

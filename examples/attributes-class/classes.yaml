apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata:
  name: zonal-usual
driverName: ebs.csi.aws.com
parameters:
  iops: "3000"
  throughput: "150"
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata:
  name: zonal-fast
driverName: ebs.csi.aws.com
parameters:
  iops: "4000"
  throughput: "250"
  tagSpecification_1: "sped-up={{ .PVCName }}"

apiVersion: v2
name: zonal
description: Zonal, a CSI driver for Amazon EBS
type: application
version: 0.2.0
appVersion: dev
kubeVersion: ">=1.25.0-0"

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../deploy/kubernetes/base
components:
  - ../../../deploy/kubernetes/components/snapshots
  - ../../../deploy/kubernetes/components/manager
  - ../../../deploy/kubernetes/components/volume-moves
  - ../../../deploy/kubernetes/components/auto-expand
  - ../../../deploy/kubernetes/components/snapshot-schedules
  - ../../../deploy/kubernetes/components/failover

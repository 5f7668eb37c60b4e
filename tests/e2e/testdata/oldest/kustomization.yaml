# The installation of `make e2e-oldest`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manager
components:
  - ../../../../deploy/kubernetes/components/volume-moves
  - ../../../../deploy/kubernetes/components/snapshot-schedules
  - ../../../../deploy/kubernetes/components/before-1.33
  - ../../../../deploy/kubernetes/components/before-1.27

# The installation of `make e2e-move`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../../deploy/kubernetes/overlays/local
components:
  - ../../../../deploy/kubernetes/components/manager
  - ../../../../deploy/kubernetes/components/volume-moves

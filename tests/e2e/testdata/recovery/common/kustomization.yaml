# What both clusters of `make e2e-recovery` have.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../../../deploy/kubernetes/overlays/local
components:
  - ../../../../../deploy/kubernetes/components/manager
  - ../../../../../deploy/kubernetes/components/snapshot-schedules
patches:
  # The simulator's reads lag by 1 s, and the tests do not wait an hour for a prune.
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --read-lag-bound=2s}
      - {op: test, path: /spec/template/spec/containers/6/name, value: manager}
      - {op: add, path: /spec/template/spec/containers/6/args/-, value: --prune-interval=5s}

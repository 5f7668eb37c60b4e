# The installation of `make e2e-manager`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../../deploy/kubernetes/overlays/local
components:
  - ../../../../deploy/kubernetes/components/manager
  - ../../../../deploy/kubernetes/components/auto-expand
  - ../../../../deploy/kubernetes/components/failover
patches:
  # The tests fill a volume in seconds, and the simulator modifies one in seconds.
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/6/name, value: manager}
      - {op: add, path: /spec/template/spec/containers/6/args/-, value: --usage-interval=2s}
      - {op: add, path: /spec/template/spec/containers/6/args/-, value: --min-modification-time=20s}

# The cluster with which `make e2e-recovery` starts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../common
secretGenerator:
  - name: aws-secret
    namespace: kube-system
    behavior: merge
    files: [topology=backends.yaml]
    options: {disableNameSuffixHash: true}
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --k8s-tag-cluster-id=production}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: AWS_REGION, value: us-west-2}}
  # The driver's image has no shell, and the first process of a PID namespace cannot be killed from within it.
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: add, path: /spec/template/spec/shareProcessNamespace, value: true}
      - {op: add, path: /spec/template/spec/containers/-, value: {name: shell, image: "busybox:1.35", command: [sleep, infinity]}}

# The cluster that replaces the primary. It is told nothing of that cluster or its region.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../common
replicas:
  - {name: ebs-csi-controller, count: 1}
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --k8s-tag-cluster-id=standby}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: AWS_REGION, value: us-east-1}}
      - {op: replace, path: /spec/template/spec/nodeSelector/topology.kubernetes.io~1zone, value: us-east-1a}

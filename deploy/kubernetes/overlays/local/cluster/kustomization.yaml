# Fits an installation to the local cluster. The e2e suite also lays it over aws-ebs-csi-driver's shape.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
generatorOptions:
  disableNameSuffixHash: true
secretGenerator:
  - name: aws-secret
    namespace: kube-system
    literals: [key_id=dummy-access-key, access_key=dummy-secret-key]
configMapGenerator:
  - name: aws-meta
    namespace: kube-system
    literals: ["endpoint=http://10.77.0.1:8773"]
patches:
  - path: simulator.yaml
    target: {kind: Deployment|DaemonSet}
  # All in one zone, which shows that the controller's zone has no bearing on a volume's.
  - target: {kind: Deployment}
    patch: |-
      - {op: add, path: /spec/template/spec/nodeSelector/topology.kubernetes.io~1zone, value: us-west-2b}
  # The suite spends much of its time on rollouts, so pods are replaced together and probed often.
  - target: {kind: Deployment}
    patch: |-
      - {op: add, path: /spec/strategy/rollingUpdate/maxUnavailable, value: 100%}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 2}
  - target: {kind: DaemonSet}
    patch: |-
      - {op: add, path: /spec/updateStrategy/rollingUpdate/maxUnavailable, value: 100%}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 2}
  # A new leader would otherwise wait 15 s for the old one's lease to run out.
  - target: {kind: Deployment}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/1/name, value: csi-provisioner}
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: --feature-gates=ReleaseLeaderElectionOnExit=true}
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: --leader-election-retry-period=1s}
      - {op: test, path: /spec/template/spec/containers/2/name, value: csi-attacher}
      - {op: add, path: /spec/template/spec/containers/2/args/-, value: --leader-election-retry-period=1s}
      - {op: test, path: /spec/template/spec/containers/3/name, value: csi-resizer}
      - {op: add, path: /spec/template/spec/containers/3/args/-, value: --feature-gates=ReleaseLeaderElectionOnExit=true}
      - {op: add, path: /spec/template/spec/containers/3/args/-, value: --leader-election-retry-period=1s}

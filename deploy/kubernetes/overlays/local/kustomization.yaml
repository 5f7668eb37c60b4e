# For the cluster of `make cluster-up`: its own images, and the simulator in place of AWS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - ../../base
images:
  - {name: registry.k8s.io/sig-storage/csi-provisioner, newName: localhost/csi-provisioner, newTag: dev}
  - {name: registry.k8s.io/sig-storage/csi-attacher, newName: localhost/csi-attacher, newTag: dev}
  - {name: registry.k8s.io/sig-storage/csi-resizer, newName: localhost/csi-resizer, newTag: dev}
  - {name: registry.k8s.io/sig-storage/csi-snapshotter, newName: localhost/csi-snapshotter, newTag: dev}
  - {name: registry.k8s.io/sig-storage/csi-node-driver-registrar, newName: localhost/csi-node-driver-registrar, newTag: dev}
  - {name: registry.k8s.io/sig-storage/livenessprobe, newName: localhost/livenessprobe, newTag: dev}
generatorOptions:
  disableNameSuffixHash: true
secretGenerator:
  - name: aws-secret
    literals: [key_id=dummy-access-key, access_key=dummy-secret-key]
configMapGenerator:
  - name: aws-meta
    literals: ["endpoint=http://10.77.0.1:8773"]
patches:
  - path: simulator.yaml
    target: {kind: Deployment|DaemonSet}
  # All in one zone, which shows that the controller's zone has no bearing on a volume's.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ebs-csi-controller
      spec:
        template:
          spec:
            nodeSelector:
              topology.kubernetes.io/zone: us-west-2b

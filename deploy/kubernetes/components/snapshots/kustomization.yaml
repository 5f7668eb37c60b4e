# Adds csi-snapshotter and a VolumeSnapshotClass. The cluster needs the snapshot CRDs and controller.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - class.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: sidecar.yaml

# Adds volume-modifier-for-k8s, which applies a PVC's annotations to its volume.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: sidecar.yaml

apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - zonal-csi.github.io_volumepolicies.yaml
  - user-roles.yaml

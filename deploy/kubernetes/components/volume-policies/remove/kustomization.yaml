apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A patch with a target may match nothing, and its own kind and name are ignored.
  - target: {name: volumepolicies.zonal-csi.github.io|zonal-volume-policies-view}
    patch: '{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}'

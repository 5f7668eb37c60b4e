# There is no `namespace` here, because it would also move the Role that belongs in kube-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - zonal-csi.github.io_zonaldrivers.yaml
  - zonal-csi.github.io_volumemoves.yaml
  - zonal-csi.github.io_volumepolicies.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: zonal-operator
    includeSelectors: true

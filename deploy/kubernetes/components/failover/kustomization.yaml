# Has the manager taint a node out-of-service when it is not Ready and its instance is stopped or
# terminated. List it after the component manager.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - settings.yaml
patches:
  # Changes nothing, but fails the build without the component manager.
  - patch: '{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: zonal-manager, namespace: kube-system}}'
# These add arguments. A JSON patch would need the container's position, and a strategic merge changes it.
replacements:
  - source: {kind: ConfigMap, name: failover, fieldPath: data.enable}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.[=--enable-failover]"]
        options: {create: true}
  - source: {kind: ConfigMap, name: failover, fieldPath: data.maxNodes}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.[=--failover-max-nodes]"]
        options: {create: true}

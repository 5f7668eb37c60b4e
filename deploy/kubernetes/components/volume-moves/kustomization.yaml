# Has the manager carry out VolumeMoves. List it after the components snapshots and manager.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - zonal-csi.github.io_volumemoves.yaml
  - rbac.yaml
  - user-roles.yaml
# Not patches: a JSON patch needs the container's position, and a strategic merge changes it.
replacements:
  # Sets --enable-volume-moves=true.
  - source: {kind: CustomResourceDefinition, name: volumemoves.zonal-csi.github.io, fieldPath: spec.versions.0.served}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.[=--enable-volume-moves=false]"]
        options: {delimiter: "=", index: 1}
  # Copies --csi-address, so that the build fails without the component snapshots.
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=csi-snapshotter].args.0"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.0"]

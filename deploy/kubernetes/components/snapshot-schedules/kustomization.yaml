# Has the manager take and delete the snapshots of the PVCs whose VolumePolicy has snapshots, and delete
# expired final snapshots. List it after the components snapshots and manager.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
components:
  - ../volume-policies
# Read below, and not applied. kubectl before 1.27 would drop a resource like it when the component above has run.
configMapGenerator:
  - name: snapshot-schedules
    literals: [enable=--enable-snapshot-schedules=true]
    options:
      disableNameSuffixHash: true
      annotations: {config.kubernetes.io/local-config: "true"}
patches:
  # Changes nothing, but fails the build without the component manager.
  - patch: '{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: zonal-manager, namespace: kube-system}}'
replacements:
  # This adds an argument. A JSON patch would need the container's position, and a strategic merge changes it.
  - source: {kind: ConfigMap, name: snapshot-schedules, fieldPath: data.enable}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.[=--enable-snapshot-schedules]"]
        options: {create: true}
  # Copies --csi-address, so that the build fails without the component snapshots.
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=csi-snapshotter].args.0"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.0"]

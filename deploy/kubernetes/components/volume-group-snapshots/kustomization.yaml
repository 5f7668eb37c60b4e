# Serves VolumeGroupSnapshots. List it after the component snapshots, whose sidecar it changes.
# The controller's role needs deploy/iam/group-snapshots-policy.json.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - settings.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/name, value: ebs-plugin}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-group-snapshots}
  - target: {kind: ClusterRole, name: ebs-external-snapshotter-role}
    patch: |-
      - op: add
        path: /rules/-
        value: {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshotclasses], verbs: [get, list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshotcontents], verbs: [get, list, watch, update, patch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshotcontents/status], verbs: [update, patch]}
# Not patches: a JSON patch needs the container's position, and a strategic merge changes it.
replacements:
  - source: {kind: ConfigMap, name: volume-group-snapshots, fieldPath: data.enable}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=csi-snapshotter].args.[=--feature-gates=CSIVolumeGroupSnapshot=false]"]
  - source: {kind: ConfigMap, name: volume-group-snapshots, fieldPath: data.resync}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=csi-snapshotter].args.[=--resync-period]"]
        options: {create: true}

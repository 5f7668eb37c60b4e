# Adds the csi-snapshotter sidecar. It exits beside a driver that has no snapshots, as Zonal's has none.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: sidecar.yaml
  - target: {kind: ClusterRole, name: ebs-external-provisioner-role}
    patch: |-
      # To restore a snapshot, and to hold it with a finalizer meanwhile.
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, watch, update]}
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list]}

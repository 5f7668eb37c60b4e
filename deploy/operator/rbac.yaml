# RBAC cannot limit create by name, nor a list or watch of several objects. Other verbs are limited
# wherever the names are fixed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: zonal-operator
  namespace: zonal-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-operator
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [zonaldrivers]
    verbs: [get, list, watch, patch]
  - apiGroups: [zonal-csi.github.io]
    resources: [zonaldrivers/status]
    verbs: [update]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]

  # The driver's cluster-scoped objects. The spec names the classes.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [list, watch, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames:
      - ebs-csi-node-role
      - ebs-external-attacher-role
      - ebs-external-provisioner-role
      - ebs-external-resizer-role
      - ebs-external-snapshotter-role
      - ebs-metadata-labeler-role
      - zonal-auto-expand
      - zonal-failover
      - zonal-snapshot-schedules
      - zonal-volume-moves
      - zonal-volume-moves-edit
      - zonal-volume-moves-view
      - zonal-volume-policies-view
    verbs: [get, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames:
      - ebs-csi-attacher-binding
      - ebs-csi-metadata-labeler-binding
      - ebs-csi-node-getter-binding
      - ebs-csi-provisioner-binding
      - ebs-csi-resizer-binding
      - ebs-csi-snapshotter-binding
      - zonal-auto-expand
      - zonal-failover
      - zonal-snapshot-schedules
      - zonal-volume-moves
    verbs: [get, update, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [list, watch, create]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    resourceNames: [ebs.csi.aws.com]
    verbs: [get, update, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [get, list, watch, create, update, delete]

  # To find another node plugin, in whichever namespace.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # For an uninstall to see what the driver has yet to delete.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshots, volumegroupsnapshotcontents]
    verbs: [list]

  # The operator has neither escalate nor bind, so it must hold every permission that it grants to the
  # driver. It only reads these resources itself.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""] # For the resizer, in offline mode.
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattributesclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments/status]
    verbs: [patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [get, list, watch, update]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents/status]
    verbs: [update, patch]

  # What spec.volumeGroupSnapshots grants besides, to the snapshotter.
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshotclasses]
    verbs: [get, list, watch]
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshotcontents]
    verbs: [get, watch, update, patch]
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshotcontents/status]
    verbs: [update, patch]

  # What spec.manager.volumeMoves grants besides, to the manager and to users. The operator itself only lists VolumeMoves.
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [update]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [resourcequotas, events]
    verbs: [list]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [create, delete]

  # What spec.manager.autoExpand grants besides, to the manager and to users.
  - apiGroups: [zonal-csi.github.io]
    resources: [volumepolicies]
    verbs: [get, list, watch]
  - apiGroups: [zonal-csi.github.io]
    resources: [volumepolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [list, watch]

  # What spec.manager.snapshotSchedules grants besides.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [create, patch, delete]
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshots]
    verbs: [watch, create, patch, delete]

  # What spec.manager.failover grants besides.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonal-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonal-operator
subjects:
  - kind: ServiceAccount
    name: zonal-operator
    namespace: zonal-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-operator
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts, configmaps, services]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [ebs-csi-controller-sa, ebs-csi-node-sa]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ebs-csi-node-config]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [services]
    resourceNames:
      - ebs-csi-controller
      - ebs-csi-controller-attacher
      - ebs-csi-controller-liveness-probe
      - ebs-csi-controller-manager
      - ebs-csi-controller-provisioner
      - ebs-csi-controller-resizer
      - ebs-csi-controller-snapshotter
      - ebs-csi-controller-volumemodifier
      - ebs-csi-node
    verbs: [get, update, delete]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [list, watch, create]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [ebs-csi-controller]
    verbs: [get, update, delete]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [ebs-csi-node]
    verbs: [get, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    resourceNames: [ebs-csi-controller]
    verbs: [get, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list, watch, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames:
      - ebs-csi-controller-scc
      - ebs-csi-leases-role
      - ebs-csi-node-scc
      - ebs-csi-volume-modifier-role
      - zonal-auto-expand
      - zonal-manager
      - zonal-volume-moves
    verbs: [get, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames:
      - ebs-csi-controller-scc
      - ebs-csi-leases-rolebinding
      - ebs-csi-node-scc
      - ebs-csi-volume-modifier-binding
      - zonal-auto-expand
      - zonal-manager
      - zonal-volume-moves
    verbs: [get, update, delete]

  # The operator watches this one Secret by a field selector, and may not change it.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [aws-secret]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # To restart only the node plugins whose settings changed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # The operator grants the first three verbs to the sidecars, and removes their Leases with the driver.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # Held only to be granted, for spec.volumeModifier.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # Held only to be granted, for spec.manager.volumeMoves.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [create, patch, delete]
  # Held only to be granted, on OpenShift.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [nonroot-v2, privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-operator
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-operator
subjects:
  - kind: ServiceAccount
    name: zonal-operator
    namespace: zonal-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-operator-self
  namespace: zonal-operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zonal-operator]
    verbs: [get, update]
  # To learn its own image, which names the driver's.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-operator-self
  namespace: zonal-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-operator-self
subjects:
  - kind: ServiceAccount
    name: zonal-operator
    namespace: zonal-operator

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-volume-moves
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves]
    verbs: [get, list, watch, update]
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves/status]
    verbs: [update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # A bound PVC cannot change its PersistentVolume, so it is deleted and created again.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, update, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, update, delete]
  # To find a workload's replicas, and to stop them within their disruption budgets.
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # For the checks before a pod is stopped, and to say what a step is waiting for.
  - apiGroups: [""]
    resources: [nodes, resourcequotas, events]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list]
  # Snapshots are taken and restored through temporary classes.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, create, delete]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [list, create, update, delete]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonal-volume-moves
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonal-volume-moves
subjects:
  - kind: ServiceAccount
    name: ebs-csi-controller-sa
    namespace: kube-system
---
# A move's VolumeSnapshots are in the driver's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-volume-moves
  namespace: kube-system
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
rules:
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-volume-moves
  namespace: kube-system
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-volume-moves
subjects:
  - kind: ServiceAccount
    name: ebs-csi-controller-sa
    namespace: kube-system

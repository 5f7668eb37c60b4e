# These extend the built-in roles admin, edit and view. None may write a status: the manager acts on what it says.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-volume-moves-edit
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-volume-moves-view
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [volumemoves]
    verbs: [get, list, watch]

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-auto-expand
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [volumepolicies]
    verbs: [list, watch]
  - apiGroups: [zonal-csi.github.io]
    resources: [volumepolicies/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattachments]
    verbs: [list, watch]
  # A request never exceeds what the namespace allows.
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonal-auto-expand
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonal-auto-expand
subjects:
  - kind: ServiceAccount
    name: ebs-csi-controller-sa
    namespace: kube-system
---
# To find the node plugin's pods, which serve their filesystems' usage.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-auto-expand
  namespace: kube-system
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-auto-expand
  namespace: kube-system
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-auto-expand
subjects:
  - kind: ServiceAccount
    name: ebs-csi-controller-sa
    namespace: kube-system

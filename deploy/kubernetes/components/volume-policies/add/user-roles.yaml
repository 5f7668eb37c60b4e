# Extends the built-in role view, and through it edit and admin. The kind is cluster-scoped, so this
# has an effect only where a ClusterRoleBinding grants one of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-volume-policies-view
  labels:
    app.kubernetes.io/name: aws-ebs-csi-driver
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [zonal-csi.github.io]
    resources: [volumepolicies]
    verbs: [get, list, watch]

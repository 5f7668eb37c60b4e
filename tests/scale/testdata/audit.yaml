apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, users: ["system:serviceaccount:kube-system:ebs-csi-controller-sa"]}

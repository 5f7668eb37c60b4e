apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebs-csi-controller-sa
  namespace: kube-system
  annotations:
    # Edit this: the role that has deploy/iam/policy.json.
    eks.amazonaws.com/role-arn: EDIT_ME_CONTROLLER_ROLE_ARN

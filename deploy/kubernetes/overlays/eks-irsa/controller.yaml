apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebs-csi-controller
  namespace: kube-system
spec:
  template:
    spec:
      containers:
        - name: ebs-plugin
          env:
            # Edit this: the cluster's region.
            - {name: AWS_REGION, value: EDIT_ME_REGION}
            # Neither the node's role nor a forgotten Secret may stand in for the pod's role.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            - {name: AWS_ACCESS_KEY_ID, $patch: delete}
            - {name: AWS_SECRET_ACCESS_KEY, $patch: delete}

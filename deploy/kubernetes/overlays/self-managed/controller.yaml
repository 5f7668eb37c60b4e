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
            # Without the Secret the container does not start, and an event names what is missing.
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {optional: false}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {optional: false}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ebs-csi-controller
spec:
  maxUnavailable: 1
  # A controller that cannot reach EC2 is never ready, and must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: ebs-csi-controller

# Read by kustomize, and not applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: volume-group-snapshots
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  enable: --feature-gates=CSIVolumeGroupSnapshot=true
  # The snapshot controller resets each member to its first, unready status, and only a resync sees that.
  resync: --resync-period=30s

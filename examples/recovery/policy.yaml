apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: hourly
spec:
  snapshots:
    schedule: "0 * * * *"
    volumeSnapshotClassName: copied
    # A pod's PVCs, such as a database's data and WAL, are snapshotted at one instant.
    volumeGroupSnapshotClassName: copied
    keep: {hourly: 24, daily: 7, weekly: 4}

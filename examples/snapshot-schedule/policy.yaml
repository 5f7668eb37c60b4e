apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: hourly-snapshots
spec:
  snapshots:
    schedule: "0 * * * *"
    timeZone: Europe/Berlin
    volumeSnapshotClassName: zonal
    keep: {hourly: 24, daily: 7, weekly: 4}

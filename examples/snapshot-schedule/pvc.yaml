apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations:
    zonal-csi.github.io/volume-policy: hourly-snapshots
spec:
  storageClassName: zonal
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi

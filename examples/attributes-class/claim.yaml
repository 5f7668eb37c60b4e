apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  storageClassName: zonal
  volumeAttributesClassName: zonal-usual
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      # gp3 allows 500 IOPS for each GiB.
      storage: 8Gi

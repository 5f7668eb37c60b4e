apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  volumeName: existing-volume
  resources:
    requests:
      storage: 1Gi

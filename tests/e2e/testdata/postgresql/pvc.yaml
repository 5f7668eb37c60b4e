apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ${NAME}
  labels: {app: pg}
spec:
  storageClassName: ${CLASS}
  volumeAttributesClassName: ${ATTRIBUTES_CLASS}
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}

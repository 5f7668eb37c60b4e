# Exactly what the StatefulSet needs.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: pg
spec:
  hard:
    pods: "3"
    persistentvolumeclaims: "6"
    requests.storage: 6Gi
    zonal.storageclass.storage.k8s.io/persistentvolumeclaims: "6"
    zonal.storageclass.storage.k8s.io/requests.storage: 6Gi
    count/volumesnapshots.snapshot.storage.k8s.io: "0"

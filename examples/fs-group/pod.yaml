apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    # Kubelet gives the volume to this group. Without it, only root could write.
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1.35
      command: [sleep, infinity]
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data

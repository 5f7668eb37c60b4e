apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1.35
      command:
        - sh
        - -ec
        - |
          n=0
          while true; do
            n=$((n + 1))
            echo $n >> /data/count
            sync /data/count
            sleep 0.2
          done
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data

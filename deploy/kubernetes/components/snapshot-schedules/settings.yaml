# Read by kustomize, and not applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: snapshot-schedules
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  enable: --enable-snapshot-schedules=true

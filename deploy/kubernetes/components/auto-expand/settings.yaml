# Read by kustomize, and not applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: auto-expand
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  enable: --enable-auto-expand=true

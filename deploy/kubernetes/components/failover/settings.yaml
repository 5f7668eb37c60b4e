# Read by kustomize, and not applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: failover
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  enable: --enable-failover=true
  # Edit this to change how many nodes may be failing over at once.
  maxNodes: --failover-max-nodes=3

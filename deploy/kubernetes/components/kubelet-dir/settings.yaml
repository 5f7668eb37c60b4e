# Read by kustomize, and not applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubelet-dir
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  # Edit this: kubelet's --root-dir, with no slash at the end. The example is that of k0s.
  path: /var/lib/k0s/kubelet

# The kind VolumePolicy. Each feature that reads it includes this component, so you need not list it.
# kustomize rejects an object that is added twice, so what an earlier feature added is removed first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - remove
  - add

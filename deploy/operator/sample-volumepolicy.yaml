# The example that OLM's console offers. It needs spec.manager.autoExpand.enabled in the ZonalDriver.
apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumePolicy
metadata:
  name: databases
spec:
  autoExpand:
    threshold: 80%
    maxSize: 500Gi

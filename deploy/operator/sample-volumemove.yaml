# The example that OLM's console offers. It needs spec.manager.volumeMoves.enabled in the ZonalDriver.
apiVersion: zonal-csi.github.io/v1alpha1
kind: VolumeMove
metadata:
  name: postgres
spec:
  source: {kind: StatefulSet, name: postgres, ordinals: [0]}
  zone: us-west-2b

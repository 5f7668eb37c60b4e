# A user's settings, over local-values.yaml. Every release's chart must take them.
controller:
  region: us-west-2
  k8sTagClusterId: production
  extraVolumeTags: {team: storage}
  enableMetrics: true
  # Pods of both versions run together.
  updateStrategy: {rollingUpdate: {maxUnavailable: 1}}
node:
  updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}

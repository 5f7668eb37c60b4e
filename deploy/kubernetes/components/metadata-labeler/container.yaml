# A JSON patch, because a strategic merge would move this container to the front.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: metadata-labeler
    image: localhost/zonal-driver:dev
    imagePullPolicy: IfNotPresent
    terminationMessagePolicy: FallbackToLogsOnError
    args:
      - metadataLabeler
      - --backends-file=/etc/zonal/topology
      - --v=2
    env: []
    volumeMounts: []
    resources:
      requests: {cpu: 10m, memory: 40Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

# A JSON patch, because a strategic merge would move this container to the front.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: volumemodifier
    image: public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s:v0.9.5-eksbuild.5
    imagePullPolicy: IfNotPresent
    terminationMessagePolicy: FallbackToLogsOnError
    args:
      - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
      - --timeout=60s
      - --v=2
      # Always on: the metrics component cannot patch a container that may not be there.
      - --http-endpoint=:3307
    env:
      - name: POD_NAME
        valueFrom:
          fieldRef: {apiVersion: v1, fieldPath: metadata.name}
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
    ports:
      - {name: metrics-volmod, containerPort: 3307}
    volumeMounts:
      - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
    resources:
      requests: {cpu: 10m, memory: 40Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

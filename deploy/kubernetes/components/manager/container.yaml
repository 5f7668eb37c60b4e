# A JSON patch, because a strategic merge would move this container to the front.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: manager
    image: localhost/zonal-driver:dev
    imagePullPolicy: IfNotPresent
    terminationMessagePolicy: FallbackToLogsOnError
    command: [/bin/zonal-manager]
    args:
      - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
      - --enable-volume-moves=false
      - --health-probe-bind-address=:9809
      # Always on: the metrics component cannot patch a container that may not be there yet.
      - --metrics-bind-address=:3309
      - --v=2
    env:
      - name: POD_NAME
        valueFrom:
          fieldRef: {apiVersion: v1, fieldPath: metadata.name}
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
    ports:
      - {name: healthz-manager, containerPort: 9809}
      - {name: metrics-manager, containerPort: 3309}
    # No readiness probe: the pod's readiness is the driver's, and rollouts and drains wait for it.
    livenessProbe:
      httpGet: {path: /healthz, port: healthz-manager}
      initialDelaySeconds: 10
      timeoutSeconds: 15
      failureThreshold: 5
    volumeMounts:
      - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
    resources:
      requests: {cpu: 10m, memory: 40Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebs-csi-controller
spec:
  replicas: 2
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
  selector:
    matchLabels: {app: ebs-csi-controller}
  template:
    metadata:
      labels: {app: ebs-csi-controller}
    spec:
      serviceAccountName: ebs-csi-controller-sa
      nodeSelector: {kubernetes.io/os: linux}
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: ebs-plugin
          image: aws-ebs-csi-driver
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --endpoint=$(CSI_ENDPOINT)
            - --batching=true
            - --logging-format=text
            - --user-agent-extra=kustomize
            - --v=2
          env:
            - {name: CSI_ENDPOINT, value: "unix:///var/lib/csi/sockets/pluginproxy/csi.sock"}
            - {name: CSI_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: aws-secret, key: key_id, optional: true}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: aws-secret, key: access_key, optional: true}}}
            - {name: AWS_EC2_ENDPOINT, valueFrom: {configMapKeyRef: {name: aws-meta, key: endpoint, optional: true}}}
            - {name: AWS_SAGEMAKER_ENDPOINT, valueFrom: {configMapKeyRef: {name: aws-meta, key: sagemaker_endpoint, optional: true}}}
          ports: [{name: healthz, containerPort: 9808}]
          readinessProbe: {httpGet: {path: /healthz, port: healthz}}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-provisioner
          image: localhost/csi-provisioner:dev
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --timeout=60s
            - --feature-gates=Topology=true
            - --extra-create-metadata
            - --default-fstype=ext4
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --retry-interval-max=30m
          env: [{name: ENABLE_VAC_FALLBACK, value: "true"}]
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-attacher
          image: localhost/csi-attacher:dev
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --timeout=6m
            - --feature-gates=MutableCSINodeAllocatableCount=true
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --retry-interval-max=5m
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-resizer
          image: localhost/csi-resizer:dev
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --timeout=60s
            - --extra-modify-metadata
            - --handle-volume-inuse-error=false
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --workers=100
            - --retry-interval-max=30m
          env: [{name: ENABLE_VAC_FALLBACK, value: "true"}]
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-snapshotter
          image: localhost/csi-snapshotter:dev
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --extra-create-metadata
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --retry-interval-max=30m
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: liveness-probe
          image: localhost/livenessprobe:dev
          args: [--csi-address=/csi/csi.sock, --probe-timeout=60s]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
      volumes:
        - {name: socket-dir, emptyDir: {}}

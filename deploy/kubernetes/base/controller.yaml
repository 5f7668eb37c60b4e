apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebs-csi-controller
spec:
  replicas: 2
  revisionHistoryLimit: 10
  strategy:
    type: RollingUpdate
    rollingUpdate:
      # With 0, a cluster that has no room for a third pod could never finish a rollout.
      maxUnavailable: 1
  selector:
    matchLabels:
      app: ebs-csi-controller
  template:
    metadata:
      labels:
        app: ebs-csi-controller
    spec:
      serviceAccountName: ebs-csi-controller-sa
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      affinity:
        nodeAffinity:
          # These kinds of EKS node give pods no instance metadata.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto, hybrid]}
      # Preferences only, so that a cluster of one zone or one node runs both replicas. Each revision
      # is counted separately, or a rollout could end with both in one zone.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app: ebs-csi-controller
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app: ebs-csi-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      # Patches address containers by position: keep this order, and add new ones last.
      containers:
        - name: ebs-plugin
          image: localhost/zonal-driver:dev
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - controller
            - --endpoint=unix:///var/lib/csi/sockets/pluginproxy/csi.sock
            # Safe only with the provisioner's --strict-topology, which keeps a pod's volumes together.
            - --zone-fallback
            - --backends-file=/etc/zonal/topology
            - --v=2
          env:
            - name: CSI_NODE_NAME
              valueFrom:
                # If this default is omitted, a server-side apply conflicts with an earlier client-side apply.
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: aws-secret, key: key_id, optional: true}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: aws-secret, key: access_key, optional: true}
            - name: AWS_EC2_ENDPOINT
              valueFrom:
                configMapKeyRef: {name: aws-meta, key: endpoint, optional: true}
            - name: AWS_SAGEMAKER_ENDPOINT
              valueFrom:
                configMapKeyRef: {name: aws-meta, key: sagemaker_endpoint, optional: true}
          ports:
            - {name: healthz, containerPort: 9808}
          readinessProbe:
            httpGet: {path: /healthz, port: healthz}
            periodSeconds: 5
            timeoutSeconds: 15
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            initialDelaySeconds: 10
            timeoutSeconds: 15
            failureThreshold: 5
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
            # No subPath, or kubelet would never update the file.
            - {name: backends, mountPath: /etc/zonal, readOnly: true}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-provisioner
          image: registry.k8s.io/sig-storage/csi-provisioner:v6.4.1
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --timeout=60s
            - --strict-topology
            - --extra-create-metadata
            - --default-fstype=ext4
            - --v=2
            # How soon a standby finds the Lease that a stopping driver has released. The leader also renews this often.
            - --leader-election-retry-period=500ms
          env:
            # With this, AWS's build uses the beta API of VolumeAttributesClasses on Kubernetes 1.31 to 1.33.
            - {name: ENABLE_VAC_FALLBACK, value: "true"}
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-attacher
          image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --timeout=6m
            # Keeps each ListVolumes response far below gRPC's limit of 4 MiB.
            - --max-entries=500
            # Tells kubelet when a node is out of attachment slots, so that it asks for the limit again.
            - --feature-gates=MutableCSINodeAllocatableCount=true
            - --v=2
            - --leader-election-retry-period=500ms
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-resizer
          image: registry.k8s.io/sig-storage/csi-resizer:v2.3.1
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            # Online expansion does not need it, and it would have to watch every pod.
            - --handle-volume-inuse-error=false
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --workers=100
            - --timeout=60s
            # Gives the PVC's name to the tag templates of a VolumeAttributesClass.
            - --extra-modify-metadata
            - --v=2
            - --leader-election-retry-period=1s
          env:
            - {name: ENABLE_VAC_FALLBACK, value: "true"}
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: liveness-probe
          image: registry.k8s.io/sig-storage/livenessprobe:v2.19.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --csi-address=/csi/csi.sock
            - --probe-timeout=10s
          volumeMounts:
            - {name: socket-dir, mountPath: /csi}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: socket-dir
          emptyDir: {}
        - name: backends
          secret:
            secretName: aws-secret
            optional: true
            items:
              - {key: topology, path: topology}

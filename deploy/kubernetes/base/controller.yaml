apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebs-csi-controller
spec:
  replicas: 2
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: ebs-csi-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ebs-plugin
          image: localhost/zonal-driver:dev
          args:
            - controller
            - --endpoint=unix:///var/lib/csi/sockets/pluginproxy/csi.sock
            # Safe only beside the provisioner's --strict-topology, which keeps a pod's volumes together.
            - --zone-fallback
            - --v=2
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: aws-secret, key: key_id, optional: true}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: aws-secret, key: access_key, optional: true}
            - name: AWS_EC2_ENDPOINT
              valueFrom:
                configMapKeyRef: {name: aws-meta, key: endpoint, optional: true}
          ports:
            - {name: healthz, containerPort: 9808}
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-provisioner
          image: registry.k8s.io/sig-storage/csi-provisioner:v6.4.1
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
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-attacher
          image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --worker-threads=100
            - --timeout=6m
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: csi-resizer
          image: registry.k8s.io/sig-storage/csi-resizer:v2.3.1
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --leader-election=true
            - --kube-api-qps=20
            - --kube-api-burst=100
            - --workers=100
            - --timeout=60s
            # Online expansion does not need it, and it would have to watch every pod.
            - --handle-volume-inuse-error=false
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: liveness-probe
          image: registry.k8s.io/sig-storage/livenessprobe:v2.19.0
          args:
            - --csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock
            - --probe-timeout=10s
          volumeMounts:
            - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}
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

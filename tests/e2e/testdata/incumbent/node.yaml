apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebs-csi-node
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  selector:
    matchLabels: {app: ebs-csi-node}
  template:
    metadata:
      labels: {app: ebs-csi-node}
    spec:
      serviceAccountName: ebs-csi-node-sa
      tolerations: [{operator: Exists}]
      securityContext: {runAsUser: 0, runAsGroup: 0}
      containers:
        - name: ebs-plugin
          image: aws-ebs-csi-driver
          imagePullPolicy: IfNotPresent
          args:
            - node
            - --endpoint=$(CSI_ENDPOINT)
            - --csi-mount-point-prefix=/var/lib/kubelet/plugins/kubernetes.io/csi/ebs.csi.aws.com/
            - --logging-format=text
            - --v=2
          env:
            - {name: CSI_ENDPOINT, value: "unix:/csi/csi.sock"}
            - {name: CSI_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: healthz, containerPort: 9808}]
          readinessProbe: {httpGet: {path: /healthz, port: healthz}}
          lifecycle:
            preStop:
              exec: {command: [/bin/aws-ebs-csi-driver, pre-stop-hook]}
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: kubelet-dir, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: plugin-dir, mountPath: /csi}
            - {name: device-dir, mountPath: /dev}
        - name: node-driver-registrar
          image: localhost/csi-node-driver-registrar:dev
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/ebs.csi.aws.com/csi.sock
            - --http-endpoint=:9809
          volumeMounts:
            - {name: plugin-dir, mountPath: /csi}
            - {name: registration-dir, mountPath: /registration}
        - name: liveness-probe
          image: localhost/livenessprobe:dev
          args: [--csi-address=/csi/csi.sock]
          volumeMounts: [{name: plugin-dir, mountPath: /csi}]
      volumes:
        - {name: kubelet-dir, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: plugin-dir, hostPath: {path: /var/lib/kubelet/plugins/ebs.csi.aws.com/, type: DirectoryOrCreate}}
        - {name: registration-dir, hostPath: {path: /var/lib/kubelet/plugins_registry/, type: Directory}}
        - {name: device-dir, hostPath: {path: /dev, type: Directory}}

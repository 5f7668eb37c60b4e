{{- $v := include "zonal.values" . | fromYaml }}
{{- $registrar := $v.sidecars.nodeDriverRegistrar }}
{{- range $name, $n := $v.daemonSets }}
{{- $kubelet := clean $n.kubeletPath }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "zonal.metadata" (dict "v" $v "name" $name "namespace" ($v.node.namespaceOverride | default $.Release.Namespace) "annotations" $n.daemonSetAnnotations) }}
spec:
  revisionHistoryLimit: {{ atoi $n.revisionHistoryLimit }}
  {{- with $n.updateStrategy }}
  updateStrategy: {{- include "zonal.strategy" . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- include "zonal.selector" (list $v $name) | nindent 6 }}
  template:
    {{- include "zonal.pod.metadata" (dict "v" $v "pod" $n "app" $name) | nindent 4 }}
    spec:
      {{- include "zonal.pod.spec" (dict "v" $v "pod" $n) | nindent 6 }}
      terminationGracePeriodSeconds: {{ atoi $n.terminationGracePeriodSeconds }}
      {{- if or $n.hostNetwork $v.openshift }}
      hostNetwork: true
      {{- end }}
      tolerations:
        {{- if $n.tolerateAllTaints }}
        - operator: Exists
        {{- else }}
        {{- with $n.tolerations }}{{ toYaml . | nindent 8 }}{{ end }}
        {{- /* The plugin lifts the first itself, and a node that is being drained needs it to the last. */}}
        {{- range list "ebs.csi.aws.com/agent-not-ready" "ToBeDeletedByClusterAutoscaler" "karpenter.sh/disrupted" "karpenter.sh/disruption" }}
        - {key: {{ . }}, operator: Exists}
        {{- end }}
        {{- end }}
      {{- $security := $n.securityContext | default dict }}
      {{- if or $n.selinux $v.openshift }}
      {{- $security = set $security "seLinuxOptions" ($security.seLinuxOptions | default (dict "type" "spc_t")) }}
      {{- end }}
      securityContext: {{- toYaml $security | nindent 8 }}
      containers:
        {{- $args := list "node" "--endpoint=unix:///csi/csi.sock" }}
        {{- if $n.enableMetrics }}{{ $args = concat $args (list "--http-endpoint=:3302" "--csi-mount-point-prefix=$(STAGING_DIR)") }}{{ end }}
        {{- $args = append $args "--require-shared-mounts" }}
        {{- with $n.metadataSources }}{{ $args = append $args (print "--metadata-sources=" (lower . | nospace)) }}{{ end }}
        {{- if $n.legacyXFS }}{{ $args = append $args "--legacy-xfs" }}{{ end }}
        {{- range $key := list "volumeAttachLimit" "reservedVolumeAttachments" }}
        {{- with index $n $key }}{{ $args = append $args (print "--" (kebabcase $key) "=" (atoi .)) }}{{ end }}
        {{- end }}
        {{- $env := list (dict "name" "STAGING_DIR" "value" (print $kubelet "/plugins/kubernetes.io/csi/ebs.csi.aws.com/")) }}
        {{- if $n.serviceAccount.disableMutation }}{{ $env = append $env (dict "name" "DISABLE_TAINT_WATCHER" "value" "true") }}{{ end }}
        - {{ include "zonal.plugin" (dict "v" $v "pod" $n "args" $args "metricsPort" (ternary 3302 0 $n.enableMetrics) "ownEnv" $env) | indent 10 | trim }}
          lifecycle:
            preStop:
              exec: {command: [/bin/aws-ebs-csi-driver, pre-stop-hook]}
          volumeMounts:
            - {name: kubelet-dir, mountPath: {{ quote $kubelet }}, mountPropagation: Bidirectional}
            - {name: plugin-dir, mountPath: /csi}
            - {name: device-dir, mountPath: /dev}
            {{- if $n.selinux }}
            - {name: selinux-sysfs, mountPath: /sys/fs/selinux}
            - {name: selinux-config, mountPath: /etc/selinux/config, readOnly: true}
            {{- end }}
            {{- with $n.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}

        {{- $args = list "--csi-address=/csi/csi.sock" "--kubelet-registration-path=$(DRIVER_REG_SOCK_PATH)" (print "--http-endpoint=:" (atoi $registrar.healthPort)) (include "zonal.verbosity" (list $v $registrar)) }}
        {{- $env = list (dict "name" "DRIVER_REG_SOCK_PATH" "value" (print $kubelet "/plugins/ebs.csi.aws.com/csi.sock")) }}
        - {{ include "zonal.sidecar" (dict "v" $v "name" "node-driver-registrar" "key" "nodeDriverRegistrar" "args" $args "ownEnv" $env) | indent 10 | trim }}
          ports:
            - {name: healthz-ndr, containerPort: {{ atoi $registrar.healthPort }}}
          {{- with $registrar.livenessProbe }}
          livenessProbe: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: plugin-dir, mountPath: /csi}
            - {name: registration-dir, mountPath: /registration}

        {{- $args = list "--csi-address=/csi/csi.sock" "--probe-timeout=10s" }}
        - {{ include "zonal.sidecar" (dict "v" $v "name" "liveness-probe" "key" "livenessProbe" "args" $args) | indent 10 | trim }}
          volumeMounts:
            - {name: plugin-dir, mountPath: /csi}
      volumes:
        - name: kubelet-dir
          hostPath: {path: {{ quote $kubelet }}, type: Directory}
        - name: plugin-dir
          hostPath: {path: {{ print $kubelet "/plugins/ebs.csi.aws.com/" | quote }}, type: DirectoryOrCreate}
        - name: registration-dir
          hostPath: {path: {{ print $kubelet "/plugins_registry/" | quote }}, type: Directory}
        - name: device-dir
          hostPath: {path: /dev, type: Directory}
        {{- if $n.selinux }}
        - name: selinux-sysfs
          hostPath: {path: /sys/fs/selinux, type: Directory}
        - name: selinux-config
          hostPath: {path: /etc/selinux/config, type: File}
        {{- end }}
        {{- with $n.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}

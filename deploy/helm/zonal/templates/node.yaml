{{- $v := include "zonal.values" . | fromYaml }}
{{- range $n := $v.nodes }}
{{- if $n.enableLinux }}
{{- $kubelet := clean $n.kubeletPath }}
---
{{ include "zonal.daemonSet" (dict "v" $v "pod" $n "name" $n.app "os" "linux" "annotations" $n.daemonSetAnnotations) }}
      {{- if or $n.hostNetwork $v.openshift }}
      hostNetwork: true
      {{- end }}
      {{- $security := $n.securityContext | default dict }}
      {{- if or $n.selinux $v.openshift }}
      {{- $security = set $security "seLinuxOptions" ($security.seLinuxOptions | default (dict "type" "spc_t")) }}
      {{- end }}
      securityContext: {{- toYaml $security | nindent 8 }}
      containers:
        {{- $args := list "node" "--endpoint=unix:///csi/csi.sock" }}
        {{- if $n.enableMetrics }}{{ $args = concat $args (list "--http-endpoint=:3302" "--csi-mount-point-prefix=$(STAGING_DIR)") }}{{ end }}
        {{- /* Also with nodeComponentOnly, for the manager of another release. */}}
        {{- $usage := $v.manager.autoExpand.enabled }}
        {{- if $usage }}{{ $args = append $args "--usage-endpoint=:3310" }}{{ end }}
        {{- $args = concat $args (list "--require-shared-mounts") (include "zonal.node.args" $n | fromYamlArray) }}
        {{- $env := list (dict "name" "STAGING_DIR" "value" (print $kubelet "/plugins/kubernetes.io/csi/ebs.csi.aws.com/")) }}
        {{- if $n.serviceAccount.disableMutation }}{{ $env = append $env (dict "name" "DISABLE_TAINT_WATCHER" "value" "true") }}{{ end }}
        - {{ include "zonal.plugin" (dict "v" $v "pod" $n "image" $v.image "args" $args "usagePort" (ternary 3310 0 $usage) "metricsPort" (ternary 3302 0 $n.enableMetrics) "ownEnv" $env) | indent 10 | trim }}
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

        {{- $env = list (dict "name" "DRIVER_REG_SOCK_PATH" "value" (print $kubelet "/plugins/ebs.csi.aws.com/csi.sock")) }}
        - {{ include "zonal.registrar" (dict "v" $v "args" (list "--csi-address=/csi/csi.sock") "ownEnv" $env) | indent 10 | trim }}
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
{{- end }}

{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
{{- $c := $v.controller }}
{{- $_ := set $c "podAnnotations" (include "zonal.rendered.strings" (list . $c.podAnnotations) | fromYaml) }}
{{- $_ = set $c "k8sTagClusterId" (include "zonal.rendered" (list . $c.k8sTagClusterId) | trim) }}
{{- $_ = set $c "sdkDebugLog" (or $c.sdkDebugLog $v.debugLogs) }}
{{- /* With this, AWS's builds use the beta API of VolumeAttributesClasses. It is left out where the cluster lacks that API, or they would wait for it. */}}
{{- $betaFallback := list }}
{{- if $v.attributesClasses }}{{ $betaFallback = list (dict "name" "ENABLE_VAC_FALLBACK" "value" "true") }}{{ end }}
{{- $selector := include "zonal.selector" (list $v "ebs-csi-controller") }}
{{- $createMetadata := ternary "--extra-create-metadata" "" $c.extraCreateMetadata }}
apiVersion: apps/v1
kind: Deployment
{{ include "zonal.metadata" (dict "v" $v "name" "ebs-csi-controller" "namespace" .Release.Namespace "annotations" $c.deploymentAnnotations) }}
spec:
  replicas: {{ atoi $c.replicaCount }}
  revisionHistoryLimit: {{ atoi $c.revisionHistoryLimit }}
  {{- with $c.updateStrategy }}
  strategy: {{- include "zonal.strategy" . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    {{- include "zonal.pod.metadata" (dict "v" $v "pod" $c "app" "ebs-csi-controller") | nindent 4 }}
    spec:
      {{- include "zonal.pod.spec" (dict "v" $v "pod" $c "os" "linux") | nindent 6 }}
      {{- with $c.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $c.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ set . "labelSelector" (.labelSelector | default (dict "matchLabels" (fromYaml $selector))) | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
      {{- with $c.securityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        {{- $args := include "zonal.controller.args" $c | fromYamlArray }}
        {{- if $v.volumeGroupSnapshots }}{{ $args = append $args "--enable-group-snapshots" }}{{ end }}
        - {{ include "zonal.plugin" (dict "v" $v "pod" $c "image" $v.image "args" $args "metricsPort" (include "zonal.controller.port" $c) "ownEnv" (include "zonal.controller.env" $v | fromYamlArray)) | indent 10 | trim }}
          volumeMounts: {{- include "zonal.controller.mounts" $v | nindent 12 }}

        {{- $args = list "--worker-threads=100" "--timeout=60s" "--strict-topology" $createMetadata (print "--default-fstype=" (lower $c.defaultFsType)) }}
        {{- $args = append $args (include "zonal.controller.betaGate" (list $v $v.sidecars.provisioner.image "5.1.0" "6.0.0")) }}
        - {{ include "zonal.controller.sidecar" (dict "v" $v "key" "provisioner" "args" $args "ownEnv" $betaFallback "port" 3302 "portName" "metrics-prov") | indent 10 | trim }}

        {{- /* A sidecar exits on a flag or a feature gate that is newer than it, and values may pin an old one. */}}
        {{- $args = list "--worker-threads=100" "--timeout=6m" }}
        {{- if not (include "zonal.images.before" (list $v.sidecars.attacher.image "4.4.0")) }}
        {{- $args = append $args "--max-entries=500" }}
        {{- end }}
        {{- if not (include "zonal.images.before" (list $v.sidecars.attacher.image "4.10.0")) }}
        {{- $args = append $args "--feature-gates=MutableCSINodeAllocatableCount=true" }}
        {{- end }}
        - {{ include "zonal.controller.sidecar" (dict "v" $v "key" "attacher" "args" $args "port" 3303 "portName" "metrics-attach") | indent 10 | trim }}

        {{- $inUse := list (print "--handle-volume-inuse-error=" (eq $v.expansionMode "offline")) }}
        {{- $args = list "--workers=100" "--timeout=60s" (include "zonal.controller.betaGate" (list $v $v.sidecars.resizer.image "1.12.0" "2.0.0")) }}
        {{- if and $c.extraCreateMetadata (not (include "zonal.images.before" (list $v.sidecars.resizer.image "1.13.0"))) }}
        {{- $args = append $args "--extra-modify-metadata" }}
        {{- end }}
        - {{ include "zonal.controller.sidecar" (dict "v" $v "key" "resizer" "firstArgs" $inUse "args" $args "ownEnv" $betaFallback "port" 3304 "portName" "metrics-resizer") | indent 10 | trim }}

        {{- $args = list "--csi-address=/csi/csi.sock" "--probe-timeout=10s" }}
        {{- if $c.enableMetrics }}{{ $args = append $args "--metrics-address=:3305" }}{{ end }}
        - {{ include "zonal.sidecar" (dict "v" $v "name" "liveness-probe" "key" "livenessProbe" "args" $args "envFrom" $c.envFrom) | indent 10 | trim }}
          {{- if $c.enableMetrics }}
          ports:
            - {name: metrics-lp, containerPort: 3305}
          {{- end }}
          volumeMounts:
            - {name: socket-dir, mountPath: /csi}

        {{- if $v.snapshots }}
        {{- $gate := print "--feature-gates=CSIVolumeGroupSnapshot=" $v.volumeGroupSnapshots }}
        {{- if and (not $v.volumeGroupSnapshots) (include "zonal.images.before" (list $v.sidecars.snapshotter.image "8.2.0")) }}{{ $gate = "" }}{{ end }}
        {{- $args = list "--worker-threads=100" $gate $createMetadata }}
        {{- if $v.volumeGroupSnapshots }}{{ $args = append $args "--resync-period=30s" }}{{ end }}
        - {{ include "zonal.controller.sidecar" (dict "v" $v "key" "snapshotter" "args" $args "port" 3306 "portName" "metrics-snap" "alwaysServes" true) | indent 10 | trim }}
        {{- end }}

        {{- if $v.sidecars.metadataLabeler.enabled }}
        - {{ include "zonal.labeler" $v | indent 10 | trim }}
        {{- end }}

        {{- if $v.manager.enabled }}
        - {{ include "zonal.manager" $v | indent 10 | trim }}
        {{- end }}

        {{- if $c.volumeModificationFeature.enabled }}
        - {{ include "zonal.controller.modifier" $v | indent 10 | trim }}
        {{- end }}
      volumes:
        - name: socket-dir
          {{- /* Helm merges the default emptyDir into any other source. */}}
          {{- omit $c.socketDirVolume "emptyDir" | default $c.socketDirVolume | toYaml | nindent 10 }}
        - name: backends
          secret:
            secretName: {{ quote $v.awsAccessSecret.name }}
            optional: true
            items:
              - {key: {{ quote $v.awsAccessSecret.topology }}, path: topology}
        {{- with $v.proxy.caConfigMap }}
        - name: private-ca
          configMap: {name: {{ quote . }}, optional: true}
        {{- end }}
        {{- with $c.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}

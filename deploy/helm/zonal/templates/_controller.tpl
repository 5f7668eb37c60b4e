{{/* Where the controller's driver serves its metrics, if it does. Takes the controller's values. */}}
{{- define "zonal.controller.endpoint" -}}
{{ .httpEndpoint | default (ternary ":3301" "" .enableMetrics) }}
{{- end -}}

{{- define "zonal.controller.port" -}}
{{ include "zonal.controller.endpoint" . | splitList ":" | last }}
{{- end -}}

{{/* The arguments of the controller's driver. Takes the controller's values. */}}
{{- define "zonal.controller.args" -}}
{{- $args := list "controller" "--endpoint=unix:///var/lib/csi/sockets/pluginproxy/csi.sock" -}}
{{- with include "zonal.controller.endpoint" . }}{{ $args = append $args (print "--http-endpoint=" .) }}{{ end -}}
{{- $args = concat $args (list "--zone-fallback" "--backends-file=/etc/zonal/topology") -}}
{{- with .k8sTagClusterId }}{{ $args = append $args (print "--k8s-tag-cluster-id=" .) }}{{ end -}}
{{- if ne (lower .listVolumes) "cluster" }}{{ $args = append $args (print "--list-volumes=" (lower .listVolumes)) }}{{ end -}}
{{- $tags := list -}}
{{- range $key, $value := include "zonal.strings" .extraVolumeTags | fromYaml }}{{ $tags = append $tags (print $key "=" $value) }}{{ end -}}
{{- with $tags }}{{ $args = append $args (print "--extra-tags=" (join "," .)) }}{{ end -}}
{{- with .userAgentExtra }}{{ $args = append $args (print "--user-agent-extra=" .) }}{{ end -}}
{{- if .enableNodeLocalVolumes }}{{ $args = append $args "--enable-node-local-volumes" }}{{ end -}}
{{- if .sdkDebugLog }}{{ $args = append $args "--aws-sdk-debug-log" }}{{ end -}}
{{- toYaml $args -}}
{{- end -}}

{{/* The environment variables of the controller's driver. Takes the values. */}}
{{- define "zonal.controller.env" -}}
- name: AWS_ACCESS_KEY_ID
  valueFrom:
    secretKeyRef: {name: {{ quote .awsAccessSecret.name }}, key: {{ quote .awsAccessSecret.keyId }}, optional: true}
- name: AWS_SECRET_ACCESS_KEY
  valueFrom:
    secretKeyRef: {name: {{ quote .awsAccessSecret.name }}, key: {{ quote .awsAccessSecret.accessKey }}, optional: true}
- name: AWS_EC2_ENDPOINT
  valueFrom:
    configMapKeyRef: {name: aws-meta, key: endpoint, optional: true}
- name: AWS_SAGEMAKER_ENDPOINT
  valueFrom:
    configMapKeyRef: {name: aws-meta, key: sagemaker_endpoint, optional: true}
{{- with .controller.region }}
- {name: AWS_REGION, value: {{ lower . | quote }}}
{{- end }}
{{- $url := .proxy.http_proxy }}
{{- $bypass := .proxy.no_proxy }}
{{- with .proxy.configMap }}
{{- $url = "$(PROXY_URL)" }}
{{- $bypass = "$(PROXY_BYPASS)" }}
- name: PROXY_URL
  valueFrom:
    configMapKeyRef: {name: {{ quote . }}, key: http_proxy}
- name: PROXY_BYPASS
  valueFrom:
    configMapKeyRef: {name: {{ quote . }}, key: no_proxy}
{{- end }}
{{- if $url }}
- {name: HTTP_PROXY, value: {{ quote $url }}}
- {name: HTTPS_PROXY, value: {{ quote $url }}}
- name: NO_PROXY
  value: {{ print "169.254.169.254,fd00:ec2::254,169.254.170.23,fd00:ec2::23,$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local," $bypass | trimSuffix "," | quote }}
{{- end }}
{{- if .proxy.caConfigMap }}
- {name: SSL_CERT_DIR, value: /etc/zonal-ca}
{{- end }}
{{- end -}}

{{/*
A sidecar that elects a leader. Takes a dict of v, key, args, port and portName, and optionally
firstArgs, ownEnv and alwaysServes.
*/}}
{{- define "zonal.controller.sidecar" -}}
{{- $own := index .v.sidecars .key -}}
{{- $serves := or .alwaysServes .v.controller.enableMetrics -}}
{{- $args := concat (list "--csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock") (.firstArgs | default list) -}}
{{- $args = append $args (print "--leader-election=" $own.leaderElection.enabled) -}}
{{- $election := deepCopy $own.leaderElection -}}
{{- /* A standby finds a released Lease within 2.2 retry periods. These are the versions that added the flag. */ -}}
{{- $since := get (dict "provisioner" "3.0.0" "attacher" "3.3.0" "resizer" "1.3.0" "snapshotter" "4.2.0") .key -}}
{{- if and $election.enabled (not $election.retryPeriod) (not (include "zonal.images.before" (list $own.image $since))) -}}
  {{- $_ := set $election "retryPeriod" (ternary "500ms" "1s" (has .key (list "provisioner" "attacher"))) -}}
{{- end -}}
{{- range $key := list "leaseDuration" "renewDeadline" "retryPeriod" -}}
  {{- with index $election $key }}{{ $args = append $args (print "--leader-election-" (kebabcase $key) "=" .) }}{{ end -}}
{{- end -}}
{{- $args = concat $args (list "--kube-api-qps=20" "--kube-api-burst=100") (compact .args) (list (include "zonal.verbosity" (list .v $own))) -}}
{{- if $serves }}{{ $args = append $args (print "--http-endpoint=:" .port) }}{{ end -}}
{{ include "zonal.sidecar" (dict "v" .v "name" (print "csi-" .key) "key" .key "args" $args "ownEnv" .ownEnv "envFrom" .v.controller.envFrom) }}
{{- if $serves }}
ports:
  - {name: {{ .portName }}, containerPort: {{ .port }}}
{{- end }}
volumeMounts:
  - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
{{- end -}}

{{/* volume-modifier-for-k8s. Takes the values. */}}
{{- define "zonal.controller.modifier" -}}
{{- $own := .sidecars.volumemodifier -}}
{{- $args := list "--csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock" "--timeout=60s" (include "zonal.verbosity" (list . $own)) "--http-endpoint=:3307" -}}
{{- $env := list -}}
{{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" -}}
  {{- $env = append $env (dict "name" $name "valueFrom" (dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" $field))) -}}
{{- end -}}
{{ include "zonal.sidecar" (dict "v" . "name" "volumemodifier" "key" "volumemodifier" "args" $args "ownEnv" $env "envFrom" .controller.envFrom) }}
ports:
  - {name: metrics-volmod, containerPort: 3307}
volumeMounts:
  - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
  {{- with $own.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* The feature gate that some versions of a sidecar need to use the beta API of VolumeAttributesClasses. Takes (list values image from until). */}}
{{- define "zonal.controller.betaGate" -}}
{{- $image := index . 1 -}}
{{- if and (first .).betaAttributesClasses (include "zonal.images.before" (list $image (last .))) (not (include "zonal.images.before" (list $image (index . 2)))) -}}
--feature-gates=VolumeAttributesClass=true
{{- end -}}
{{- end -}}

{{/* The mounts of the controller's driver. Takes the values. */}}
{{- define "zonal.controller.mounts" -}}
- {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
- {name: backends, mountPath: /etc/zonal, readOnly: true}
{{- if .proxy.caConfigMap }}
- {name: private-ca, mountPath: /etc/zonal-ca, readOnly: true}
{{- end }}
{{- with .controller.volumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* What the two workloads share. Each takes a dict of v, and of pod: the controller's or a node's values. */}}

{{/* Also takes app. */}}
{{- define "zonal.pod.metadata" -}}
metadata:
  labels: {{- include "zonal.labels" (list .v .app .pod.podLabels) | nindent 4 }}
  {{- with .pod.podAnnotations }}
  annotations: {{- include "zonal.strings" . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* Also takes os. */}}
{{- define "zonal.pod.spec" -}}
serviceAccountName: {{ quote .pod.serviceAccount.name }}
priorityClassName: {{ quote .pod.priorityClassName }}
nodeSelector: {{- include "zonal.strings" (merge (dict "kubernetes.io/os" .os) .pod.nodeSelector) | nindent 2 }}
{{- range $key := list "affinity" "dnsConfig" "initContainers" }}
{{- with index $.pod $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- with .v.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ if kindIs "map" . }}{{ quote .name }}{{ else }}{{ quote . }}{{ end }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Takes an updateStrategy. Helm merges the default rollingUpdate into it, which other types forbid. */}}
{{- define "zonal.strategy" -}}
{{- $type := .type | default "RollingUpdate" -}}
type: {{ $type }}
{{- if and (eq $type "RollingUpdate") .rollingUpdate }}
rollingUpdate:
  {{- range $key, $value := .rollingUpdate }}
  {{ $key }}: {{ include "zonal.text" $value }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Takes a dict of v, name, image, args, resources and securityContext, and optionally ownEnv, env and envFrom. */}}
{{- define "zonal.container" -}}
name: {{ .name }}
image: {{ include "zonal.image" (list .v .image) | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
args:
  {{- range .args }}
  {{- with trim . }}
  - {{ quote . }}
  {{- end }}
  {{- end }}
{{- /* The user's variable replaces the chart's, since a server-side apply rejects a duplicate name. */}}
{{- $theirs := list }}
{{- range .env }}{{ $theirs = append $theirs .name }}{{ end }}
{{- $env := list }}
{{- range .ownEnv }}{{ if not (has .name $theirs) }}{{ $env = append $env . }}{{ end }}{{ end }}
{{- range .env }}
{{- $env = append $env (ternary (merge (dict "value" (include "zonal.text" .value)) (omit . "value")) . (hasKey . "value")) }}
{{- end }}
{{- with $env }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* The driver's container, without its mounts. Also takes image, args and ownEnv, and optionally usagePort and metricsPort. */}}
{{- define "zonal.plugin" -}}
{{- $args := append .args (include "zonal.verbosity" (list .v .pod)) -}}
{{- with .v.topology.keys }}{{ $args = append $args (print "--topology-keys=" (join "," .)) }}{{ end -}}
{{- with .v.topology.labels }}{{ $args = append $args (print "--topology-labels=" (join "," .)) }}{{ end -}}
{{- $segments := list -}}
{{- range $key, $value := include "zonal.strings" .v.topology.segments | fromYaml }}{{ $segments = append $segments (print $key "=" $value) }}{{ end -}}
{{- with $segments }}{{ $args = append $args (print "--topology-segments=" (join "," .)) }}{{ end -}}
{{- if eq .v.expansionMode "offline" }}{{ $args = append $args "--expansion-mode=offline" }}{{ end -}}
{{- $env := prepend .ownEnv (dict "name" "CSI_NODE_NAME" "valueFrom" (dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" "spec.nodeName"))) -}}
{{- if eq (lower .pod.loggingFormat) "json" }}{{ $args = append $args "--logging-format=json" }}{{ end -}}
{{- with .pod.otelTracing -}}
  {{- if or .otelServiceName .otelExporterEndpoint }}{{ $args = append $args "--enable-otel-tracing" }}{{ end -}}
  {{- with .otelServiceName }}{{ $env = append $env (dict "name" "OTEL_SERVICE_NAME" "value" (include "zonal.text" .)) }}{{ end -}}
  {{- with .otelExporterEndpoint }}{{ $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" (include "zonal.text" .)) }}{{ end -}}
{{- end -}}
{{- if .v.fips -}}
  {{- $env = concat $env (list (dict "name" "GODEBUG" "value" "fips140=on") (dict "name" "AWS_USE_FIPS_ENDPOINT" "value" "true")) -}}
{{- end -}}
{{ include "zonal.container" (dict "v" .v "name" "ebs-plugin" "image" .image "args" (concat $args .pod.additionalArgs) "ownEnv" $env "env" .pod.env "envFrom" .pod.envFrom "resources" .pod.resources "securityContext" .pod.containerSecurityContext) }}
ports:
  - {name: healthz, containerPort: 9808}
  {{- with .usagePort }}
  - {name: usage, containerPort: {{ . }}}
  {{- end }}
  {{- with .metricsPort }}
  - {name: metrics, containerPort: {{ . }}}
  {{- end }}
readinessProbe:
  httpGet: {path: /healthz, port: healthz}
  periodSeconds: 5
  timeoutSeconds: 15
livenessProbe:
  httpGet: {path: /healthz, port: healthz}
  initialDelaySeconds: 10
  timeoutSeconds: 15
  failureThreshold: 5
{{- end -}}

{{/* A sidecar, without its ports and mounts. Takes a dict of v, name, key and args, and optionally ownEnv and envFrom. */}}
{{- define "zonal.sidecar" -}}
{{- $own := index .v.sidecars .key -}}
{{ include "zonal.container" (dict "v" .v "name" .name "image" $own.image "args" (concat .args $own.additionalArgs) "ownEnv" .ownEnv "env" $own.env "envFrom" .envFrom "resources" ($own.resources | default .v.controller.resources) "securityContext" $own.securityContext) }}
{{- end -}}

{{/* Takes (list values section). */}}
{{- define "zonal.verbosity" -}}
--v={{ ternary 5 (atoi (last .).logLevel) (first .).debugLogs }}
{{- end -}}

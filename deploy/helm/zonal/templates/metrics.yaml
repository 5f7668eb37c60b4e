{{- $v := include "zonal.values" . | fromYaml }}
{{- $c := $v.controller }}
{{- if and $c.enableMetrics (not $v.nodeComponentOnly) }}
{{- $monitored := or $c.serviceMonitor.forceEnable (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
{{- $ports := dict "provisioner" (list 3302 "metrics-prov") "attacher" (list 3303 "metrics-attach") "resizer" (list 3304 "metrics-resizer") "liveness-probe" (list 3305 "metrics-lp") "snapshotter" (list 3306 "metrics-snap") }}
{{- range $sidecar, $port := $ports }}
{{- $name := print "ebs-csi-controller-" $sidecar }}
{{- $annotations := ternary (dict "prometheus.io/scrape" true "prometheus.io/port" (first $port)) dict $c.enablePrometheusAnnotations }}
---
apiVersion: v1
kind: Service
{{ include "zonal.metadata" (dict "v" $v "name" $name "namespace" $.Release.Namespace "labels" (dict "app" $name) "annotations" $annotations) }}
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: {{ first $port }}, targetPort: {{ last $port }}}
{{- if $monitored }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "zonal.metadata" (dict "v" $v "name" $name "namespace" $.Release.Namespace "labels" $c.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      app: {{ $name }}
  endpoints:
    - port: metrics
      interval: {{ quote $c.serviceMonitor.interval }}
      {{- with $c.serviceMonitor.relabelings }}
      relabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
A Service for one port, and its ServiceMonitor. Takes a dict of v, pod (the controller's or a node's
values), namespace, app and monitors (whether the cluster has that kind), and of name, port and portName.
honorLabels is for metrics with a namespace label of their own, which Prometheus would otherwise rename.
*/}}
{{- define "zonal.metrics" -}}
{{- $annotations := ternary (dict "prometheus.io/scrape" true "prometheus.io/port" .port) dict .pod.enablePrometheusAnnotations }}
---
apiVersion: v1
kind: Service
{{ include "zonal.metadata" (dict "v" .v "name" .name "namespace" .namespace "labels" (dict "app" .name) "annotations" $annotations) }}
spec:
  selector:
    app: {{ .app }}
  ports:
    - {name: metrics, port: {{ .port }}, targetPort: {{ .portName }}}
{{- $monitor := .pod.serviceMonitor }}
{{- if or .monitors $monitor.forceEnable }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "zonal.metadata" (dict "v" .v "name" .name "namespace" .namespace "labels" (merge (deepCopy $monitor.labels) (dict "app" .name))) }}
spec:
  selector:
    matchLabels:
      app: {{ .name }}
  endpoints:
    - port: metrics
      interval: {{ quote $monitor.interval }}
      {{- if .honorLabels }}
      honorLabels: true
      {{- end }}
      {{- with $monitor.relabelings }}
      relabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end -}}

{{- $v := include "zonal.values" . | fromYaml }}
{{- $monitors := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}
{{- $c := $v.controller }}
{{- if and $c.enableMetrics (not $v.nodeComponentOnly) }}
{{- $ports := dict "" (list (include "zonal.controller.port" $c) "metrics") "-provisioner" (list 3302 "metrics-prov") "-attacher" (list 3303 "metrics-attach") "-resizer" (list 3304 "metrics-resizer") "-liveness-probe" (list 3305 "metrics-lp") "-snapshotter" (list 3306 "metrics-snap") }}
{{- range $suffix, $port := $ports }}
{{ include "zonal.metrics" (dict "v" $v "pod" $c "namespace" $.Release.Namespace "app" "ebs-csi-controller" "monitors" $monitors "name" (print "ebs-csi-controller" $suffix) "port" (first $port) "portName" (last $port)) }}
{{- end }}
{{- end }}
{{- range $name, $n := $v.daemonSets }}
{{- if $n.enableMetrics }}
{{ include "zonal.metrics" (dict "v" $v "pod" $n "namespace" ($v.node.namespaceOverride | default $.Release.Namespace) "app" $name "monitors" $monitors "name" $name "port" 3302 "portName" "metrics") }}
{{- end }}
{{- end }}

{{- $v := include "zonal.values" . | fromYaml }}
{{- /* A cluster may have the group without this kind. --api-versions may name the group alone. */}}
{{- $apis := .Capabilities.APIVersions }}
{{- $monitors := or ($apis.Has "monitoring.coreos.com/v1/ServiceMonitor") (and ($apis.Has "monitoring.coreos.com/v1") (not $v.kindsKnown)) }}
{{- $c := $v.controller }}
{{- if and $c.enableMetrics (not $v.nodeComponentOnly) }}
{{- $ports := dict "" (list (include "zonal.controller.port" $c) "metrics") "-provisioner" (list 3302 "metrics-prov") "-attacher" (list 3303 "metrics-attach") "-resizer" (list 3304 "metrics-resizer") "-liveness-probe" (list 3305 "metrics-lp") "-snapshotter" (list 3306 "metrics-snap") "-volumemodifier" (list 3307 "metrics-volmod") "-manager" (list 3309 "metrics-manager") }}
{{- range $suffix, $port := $ports }}
{{ include "zonal.metrics" (dict "v" $v "pod" $c "namespace" $.Release.Namespace "app" "ebs-csi-controller" "monitors" $monitors "name" (print "ebs-csi-controller" $suffix) "port" (first $port) "portName" (last $port) "honorLabels" (eq $suffix "-manager")) }}
{{- end }}
{{- end }}
{{- range $n := $v.nodes }}
{{- if and $n.enableLinux $n.enableMetrics }}
{{ include "zonal.metrics" (dict "v" $v "pod" $n "namespace" $n.namespace "app" $n.app "monitors" $monitors "name" (replace "." "-" $n.app) "port" 3302 "portName" "metrics") }}
{{- end }}
{{- end }}

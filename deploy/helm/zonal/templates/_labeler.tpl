{{/* The metadata labeler's container. It reaches AWS as the driver does, so it has the driver's variables and mounts. Takes the values. */}}
{{- define "zonal.labeler" -}}
{{- $c := .controller }}{{ $own := .sidecars.metadataLabeler -}}
{{- $plugin := include "zonal.plugin" (dict "v" . "pod" $c "image" .image "args" list "ownEnv" (include "zonal.controller.env" . | fromYamlArray)) | fromYaml -}}
{{- $args := list "metadataLabeler" "--backends-file=/etc/zonal/topology" (include "zonal.verbosity" (list . $own)) -}}
{{- with $c.userAgentExtra }}{{ $args = append $args (print "--user-agent-extra=" .) }}{{ end -}}
{{- if $c.sdkDebugLog }}{{ $args = append $args "--aws-sdk-debug-log" }}{{ end -}}
{{- if eq (lower $c.loggingFormat) "json" }}{{ $args = append $args "--logging-format=json" }}{{ end -}}
{{- $resources := $own.resources | default $c.resources -}}
{{- $security := $own.securityContext | default $c.containerSecurityContext -}}
{{ include "zonal.container" (dict "v" . "name" "metadata-labeler" "image" .image "args" (concat $args $own.additionalArgs) "ownEnv" $plugin.env "env" $own.env "envFrom" $c.envFrom "resources" $resources "securityContext" $security) }}
volumeMounts: {{- include "zonal.controller.mounts" . | nindent 2 }}
{{- end -}}

{{- define "zonal.labeler.rules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
{{- end -}}

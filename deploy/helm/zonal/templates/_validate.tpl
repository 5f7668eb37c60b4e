{{/* An error line for each value that the driver cannot honour. Takes the values. */}}
{{- define "zonal.validate" -}}
{{ include "zonal.validate.images" . }}
{{- if not .nodeComponentOnly }}
{{ include "zonal.validate.controller" . }}
{{- end }}
{{- if eq (toString .a1CompatibilityDaemonSet) "true" }}
a1CompatibilityDaemonSet is set, but Zonal has no image of its own for a1 instances. Set it to false, and let node.affinity admit them.
{{- end }}
{{- range $path, $node := .nodes }}
{{ include "zonal.validate.node" (list $path $node) }}
{{- end }}
{{- range $key := list "storageClasses" "volumeSnapshotClasses" }}
{{- $listed := list }}
{{- range index $ $key }}
{{- $name := include "zonal.text" .name }}
{{- if has $name $listed }}
{{ $key }} has two classes named {{ $name }}. Rename one.
{{- end }}
{{- $listed = append $listed $name }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "zonal.validate.controller" -}}
{{- $c := .controller }}
{{- if $c.volumeModificationFeature.enabled }}
{{ include "zonal.validate.sidecar" (list "volumemodifier" .sidecars.volumemodifier) }}
{{- end }}
{{- if .sidecars.metadataLabeler.enabled }}
{{ include "zonal.validate.sidecar" (list "metadataLabeler" .sidecars.metadataLabeler) }}
{{- end }}
{{- range $feature := list "volumeMoves" "snapshotSchedules" }}
{{- if and (index $ $feature) $.kindsKnown (not (or $.snapshotKinds $.sidecars.snapshotter.forceEnable)) }}
manager.{{ $feature }}.enabled is set, but the cluster has no snapshot CRDs. Install them and the snapshot controller first, or set sidecars.snapshotter.forceEnable if they will follow.
{{- end }}
{{- end }}
{{- range $path, $n := .nodes }}
{{- if and $.autoExpand $n.enableLinux (ne $n.namespace $.release.namespace) }}
manager.autoExpand.enabled is set, but {{ $path }}.namespaceOverride is {{ $n.namespace }}, and the manager reads usage only from node plugins in its own namespace. Remove one of the two.
{{- end }}
{{- end }}
{{- if and .failover (lt (atoi .manager.failover.maxNodes) 1) }}
manager.failover.maxNodes is 0, so no node could fail over. Set it to 1 or more, or set manager.failover.enabled to false.
{{- end }}
{{- if regexMatch `-[0-9]+[a-z]$` (lower $c.region) }}
controller.region is {{ $c.region }}, which is an Availability Zone. Remove its last letter.
{{- end }}
{{- range $key, $value := $c.extraVolumeTags }}
{{- if or (contains "," (print $key $value)) (contains "=" $key) }}
controller.extraVolumeTags.{{ $key }} has a comma, or = in its key, which --extra-tags would split at. Set such a value in a class, with tagSpecification.
{{- end }}
{{- end }}
{{- if and .proxy.configMap (or .proxy.http_proxy .proxy.no_proxy) }}
proxy.configMap replaces proxy.http_proxy and proxy.no_proxy. Set one or the other.
{{- end }}
{{- end -}}

{{/* The schema must accept anything for these sidecars, as earlier releases did, so they are checked here if they run. Takes (list key values). */}}
{{- define "zonal.validate.sidecar" -}}
{{- $path := print "sidecars." (first .) }}{{ $own := last . }}
{{- range $key, $_ := omit $own "enabled" "image" "logLevel" "additionalArgs" "env" "volumeMounts" "resources" "securityContext" "leaderElection" }}
{{ $path }}.{{ $key }} is not a value of this chart. Correct or remove it.
{{- end }}
{{- range $key, $_ := omit ($own.image | default dict) "repository" "tag" "pullPolicy" }}
{{ $path }}.image.{{ $key }} is not a value of this chart. Correct or remove it.
{{- end }}
{{- range $key, $value := pick $own "additionalArgs" "env" "volumeMounts" }}
{{- if not (kindIs "slice" $value) }}
{{ $path }}.{{ $key }} must be a list.
{{- end }}
{{- end }}
{{- if not (regexMatch `^[0-9]+$` $own.logLevel) }}
{{ $path }}.logLevel is {{ $own.logLevel }}. Set it to a number.
{{- end }}
{{- end -}}

{{/* Takes (list path values) of node, or of an entry of additionalDaemonSets. */}}
{{- define "zonal.validate.node" -}}
{{- $path := first . }}{{ $n := last . }}
{{- if and $n.enableLinux (not (regexMatch `^/+[^/]` $n.kubeletPath)) }}
{{ $path }}.kubeletPath is {{ $n.kubeletPath }}. Set it to the absolute path of kubelet's directory.
{{- end }}
{{- if and (gt (atoi $n.volumeAttachLimit) 0) (gt (atoi $n.reservedVolumeAttachments) 0) }}
{{ $path }}.volumeAttachLimit and {{ $path }}.reservedVolumeAttachments exclude each other. Set one of them.
{{- end }}
{{- end -}}

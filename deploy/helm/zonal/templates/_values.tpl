{{/*
The values as the templates use them, in YAML: nothing is missing, a switch is a boolean, and every
other setting is a trimmed string. Helm drops the defaults of a section that is left empty, and
hides values.yaml from templates, so `make generate` copies it to files/defaults.yaml.
*/}}
{{- define "zonal.values" -}}
{{- $v := deepCopy .Values -}}
{{- $defaults := .Files.Get "files/defaults.yaml" | fromYaml -}}
{{- include "zonal.fill" (list $v $defaults) -}}
{{- $nodes := dict "node" (set $v.node "app" "ebs-csi-node") -}}
{{- range $name, $own := $v.additionalDaemonSets -}}
  {{- $own = $own | default dict -}}
  {{- $node := deepCopy $v.node -}}
  {{- /* These two exclude each other, so either replaces both. */ -}}
  {{- if or (hasKey $own "volumeAttachLimit") (hasKey $own "reservedVolumeAttachments") -}}
    {{- $node = omit $node "volumeAttachLimit" "reservedVolumeAttachments" -}}
  {{- end -}}
  {{- $node = mergeOverwrite $node $own -}}
  {{- include "zonal.fill" (list $node $defaults.node) -}}
  {{- $_ := set $nodes (print "additionalDaemonSets." $name) (set $node "app" (print "ebs-csi-node-" $name)) -}}
{{- end -}}
{{- range $nodes }}{{ $_ := set . "namespace" (.namespaceOverride | default $.Release.Namespace) }}{{ end -}}
{{- $_ := set $v "nodes" $nodes -}}
{{- /* The images that run on Linux, by container, and whether any run on Windows. */ -}}
{{- $containers := list }}{{ $onWindows := list -}}
{{- range $nodes -}}
  {{- $containers = concat $containers (include "zonal.installed" (list "DaemonSet" .namespace .app) | fromYamlArray) -}}
  {{- $onWindows = concat $onWindows (include "zonal.installed" (list "DaemonSet" .namespace (print .app "-windows")) | fromYamlArray) -}}
{{- end -}}
{{- $running := dict -}}
{{- range concat $containers (include "zonal.installed" (list "Deployment" .Release.Namespace "ebs-csi-controller") | fromYamlArray) -}}
  {{- $_ = set $running .name .image -}}
{{- end -}}
{{- $_ = set $v "running" $running -}}
{{- /* Windows pods that nobody asked for may never start, and block an upgrade. If in doubt they are kept, since volumes may need them. */ -}}
{{- $windows := or (not (empty $onWindows)) (not (or $containers $v.openshift)) -}}
{{- range $nodes }}{{ include "zonal.fill" (list . (dict "enableWindows" $windows)) }}{{ end -}}
{{- $apis := .Capabilities.APIVersions -}}
{{- /* A cluster lists its kinds, and `helm template` only those that it is given. */ -}}
{{- $_ = set $v "kindsKnown" ($apis.Has "v1/Service") -}}
{{- $stable := $apis.Has "storage.k8s.io/v1/VolumeAttributesClass" -}}
{{- $beta := $apis.Has "storage.k8s.io/v1beta1/VolumeAttributesClass" -}}
{{- $_ = set $v "attributesClasses" (or $stable $beta (and (not $v.kindsKnown) (semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version))) -}}
{{- $_ = set $v "betaAttributesClasses" (and $beta (not $stable)) -}}
{{- $_ = set $v.sidecars "build" (lower $v.sidecars.build) -}}
{{- include "zonal.images.complete" (list $v .) -}}
{{- $_ = set $v "expansionMode" (lower $v.expansionMode) -}}
{{- $_ = set $v "snapshotKinds" ($apis.Has "snapshot.storage.k8s.io/v1") -}}
{{- /* Without leader election every replica would act at once, and volumemodifier works only while its pod holds the resizer's Lease. */ -}}
{{- $overridden := list -}}
{{- range $key := list "provisioner" "attacher" "resizer" "snapshotter" -}}
  {{- $election := (index $v.sidecars $key).leaderElection -}}
  {{- $needed := or (gt (atoi $v.controller.replicaCount) 1) (and (eq $key "resizer") $v.controller.volumeModificationFeature.enabled) -}}
  {{- if and $needed (not $election.enabled) }}{{ $_ = set $election "enabled" true }}{{ $overridden = append $overridden $key }}{{ end -}}
{{- end -}}
{{- $_ = set $v "overriddenElections" $overridden -}}
{{- /* The manager runs if any of its features is on. */ -}}
{{- $_ = set $v.manager "enabled" false -}}
{{- range $feature := list "volumeMoves" "autoExpand" "snapshotSchedules" "failover" -}}
  {{- $on := and (index $v.manager $feature).enabled (not $v.nodeComponentOnly) -}}
  {{- $_ = set $v $feature $on -}}
  {{- $_ = set $v.manager "enabled" (or $v.manager.enabled $on) -}}
{{- end -}}
{{- $_ = set $v "snapshots" (or $v.snapshotKinds $v.sidecars.snapshotter.forceEnable $v.volumeGroupSnapshots $v.volumeMoves $v.snapshotSchedules) -}}
{{- $_ = set $v "release" (dict "name" .Release.Name "namespace" .Release.Namespace "service" .Release.Service) -}}
{{- $_ = set $v "chart" (print .Chart.Name "-" .Chart.Version | replace "+" "_") -}}
{{- $_ = set $v "appVersion" .Chart.AppVersion -}}
{{- toYaml $v -}}
{{- end -}}

{{/* Completes one section from its defaults, in place. Takes (list section defaults). */}}
{{- define "zonal.fill" -}}
{{- $section := first . -}}
{{- /* These go to Kubernetes as they are, and null removes them or any part of them. */ -}}
{{- $verbatim := list "affinity" "resources" "securityContext" "containerSecurityContext" "updateStrategy" "tolerations" "topologySpreadConstraints" -}}
{{- range $key, $default := last . -}}
  {{- $given := index $section $key -}}
  {{- if or (has $key $verbatim) (and (eq $key "livenessProbe") (hasKey $section "healthPort")) -}}
  {{- else if kindIs "map" $default -}}
    {{- if not $given -}}
      {{- $_ := set $section $key (deepCopy $default) -}}
    {{- end -}}
    {{- if ne $key "socketDirVolume" }}{{ include "zonal.fill" (list (index $section $key) $default) }}{{ end -}}
  {{- else if kindIs "slice" $default -}}
    {{- $_ := set $section $key ($given | default list) -}}
  {{- else -}}
    {{- $text := include "zonal.text" $given | trim | default (include "zonal.text" $default) -}}
    {{- if kindIs "bool" $default -}}
      {{- $_ := set $section $key (has (lower $text) (list "true" "yes" "on")) -}}
    {{- else -}}
      {{- $_ := set $section $key $text -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A scalar as text. Helm reads every number as a float, which would print as 1.2e+11. */}}
{{- define "zonal.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end -}}
{{- end -}}

{{/* A map whose values Kubernetes wants as strings, as in iops: 3000. */}}
{{- define "zonal.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $strings $key (include "zonal.text" $value) }}{{ end -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/*
A value with its Helm template rendered. A template for another program, such as Vault's agent, is left
unchanged: it names fields or functions of that agent, and nothing of Helm's. Takes (list root text).
*/}}
{{- define "zonal.rendered" -}}
{{- $text := last . -}}
{{- $forHelm := regexMatch "\\{\\{-?\\s*[\"`]|\\.(Values|Release|Chart|Capabilities|Template|Files)\\b" $text -}}
{{- $forAnother := regexMatch `\{\{[^}]*(\.[A-Za-z]|\bsecret |\b(env|key|secrets) ")` $text -}}
{{- if and (contains "{{" $text) (or $forHelm (not $forAnother)) }}{{ tpl $text (first .) }}{{ else }}{{ $text }}{{ end -}}
{{- end -}}

{{/* The same for each key and value of a map. Takes (list root map). */}}
{{- define "zonal.rendered.strings" -}}
{{- $rendered := dict -}}
{{- range $key, $value := include "zonal.strings" (last .) | fromYaml -}}
  {{- $_ := set $rendered (include "zonal.rendered" (list (first $) $key)) (include "zonal.rendered" (list (first $) $value)) -}}
{{- end -}}
{{- toYaml $rendered -}}
{{- end -}}

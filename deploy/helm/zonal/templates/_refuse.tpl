{{/* Stops the rendering at a value that the driver could not honour. */}}
{{- define "zonal.refuse" -}}
{{- $c := .controller -}}
{{- if regexMatch "^(public.ecr.aws/ebs-csi-driver|[a-z0-9.]+/provider-aws|.*amazonaws.com(.cn)?/eks)/aws-ebs-csi-driver$" .image.repository -}}
  {{- fail (printf "image.repository is %s, which is not Zonal. Name an image of Zonal, and do not upgrade from the other chart with --reuse-values." .image.repository) -}}
{{- end -}}
{{- include "zonal.lacks" (list $c.volumeModificationFeature.enabled "controller.volumeModificationFeature.enabled" "modification by annotations") -}}
{{- include "zonal.lacks" (list .sidecars.metadataLabeler.enabled "sidecars.metadataLabeler.enabled" "metadata labeler") -}}
{{- range $key, $value := $c.extraVolumeTags -}}
  {{- if or (contains "," (print $key $value)) (contains "=" $key) -}}
    {{- fail (printf "controller.extraVolumeTags.%s has a comma, or = in its key, which --extra-tags would split at. Set such a value in a class, with tagSpecification." $key) -}}
  {{- end -}}
{{- end -}}
{{- include "zonal.refuse.node" (list "node" .node) -}}
{{- if and .proxy.configMap (or .proxy.http_proxy .proxy.no_proxy) -}}
  {{- fail "proxy.configMap replaces proxy.http_proxy and proxy.no_proxy. Set one or the other." -}}
{{- end -}}
{{- $period := atoi .nodeAllocatableUpdatePeriodSeconds -}}
{{- if and (lt $period 10) (not (has $period (list -1 0))) -}}
  {{- fail "nodeAllocatableUpdatePeriodSeconds must be at least 10, or 0 for never, or -1 for the default." -}}
{{- end -}}
{{- range $name := list "provisioner" "attacher" "resizer" "snapshotter" -}}
  {{- if and (gt (atoi $c.replicaCount) 1) (not (index $.sidecars $name).leaderElection.enabled) -}}
    {{- fail (printf "sidecars.%s.leaderElection.enabled is off, so every replica would act at once. Turn it on, or set controller.replicaCount to 1." $name) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes (list path values) of one DaemonSet. */}}
{{- define "zonal.refuse.node" -}}
{{- $path := first . }}{{ $n := last . -}}
{{- include "zonal.lacks" (list $n.enableWindows (print $path ".enableWindows") "Windows plugin") -}}
{{- include "zonal.lacks" (list $n.windowsHostProcess (print $path ".windowsHostProcess") "Windows plugin") -}}
{{- include "zonal.lacks" (list (contains "labeler" (lower $n.metadataSources)) (print $path ".metadataSources") "metadata labeler") -}}
{{- if not (or (has $n.volumeAttachLimit (list "" "-1")) (has $n.reservedVolumeAttachments (list "" "-1"))) -}}
  {{- fail (printf "%s.volumeAttachLimit and %s.reservedVolumeAttachments exclude each other. Set one of them." $path $path) -}}
{{- end -}}
{{- end -}}

{{/* Takes (list isOn path feature). */}}
{{- define "zonal.lacks" -}}
{{- if first . -}}
  {{- fail (printf "%s is set, but Zonal has no %s. Remove the value." (index . 1) (last .)) -}}
{{- end -}}
{{- end -}}

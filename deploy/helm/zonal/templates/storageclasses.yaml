{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
{{- $classes := dict }}
{{- if $v.zonalStorageClass.enabled }}
{{- $_ := set $classes "zonal" (dict "allowVolumeExpansion" true "parameters" (dict "type" "gp3" "encrypted" true)) }}
{{- end }}
{{- if $v.defaultStorageClass.enabled }}
{{- /* Parameters cannot change, and aws-ebs-csi-driver's class of this name has none. */}}
{{- $_ := set $classes "ebs-csi-default-sc" (dict "allowVolumeExpansion" true "annotations" (dict "storageclass.kubernetes.io/is-default-class" true)) }}
{{- end }}
{{- $listed := list }}
{{- range $v.storageClasses }}
{{- $name := include "zonal.text" .name }}
{{- if has $name $listed }}{{ fail (printf "storageClasses has two classes named %s. Rename one." $name) }}{{ end }}
{{- $listed = append $listed $name }}
{{- $_ := set $classes $name . }}
{{- end }}
{{- range $name, $class := $classes }}
{{- include "zonal.fill" (list $class (dict "allowVolumeExpansion" false "volumeBindingMode" "WaitForFirstConsumer")) }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
{{ include "zonal.metadata" (dict "v" $v "name" $name "labels" .labels "annotations" .annotations) }}
provisioner: ebs.csi.aws.com
{{- range $key := list "volumeBindingMode" "allowVolumeExpansion" "reclaimPolicy" "mountOptions" "allowedTopologies" }}
{{- with index $class $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- with .parameters }}
parameters: {{- include "zonal.strings" . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

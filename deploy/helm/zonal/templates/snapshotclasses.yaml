{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
{{- $classes := dict }}
{{- if and $v.zonalSnapshotClass.enabled $v.snapshotKinds }}{{ $_ := set $classes "zonal" (dict "name" "zonal") }}{{ end }}
{{- $listed := list }}
{{- range $v.volumeSnapshotClasses }}
{{- $name := include "zonal.text" .name }}
{{- if has $name $listed }}{{ fail (printf "volumeSnapshotClasses has two classes named %s. Rename one." $name) }}{{ end }}
{{- $listed = append $listed $name }}
{{- $_ := set $classes $name . }}
{{- end }}
{{- range $classes }}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
{{ include "zonal.metadata" (dict "v" $v "name" .name "labels" .labels "annotations" .annotations) }}
driver: ebs.csi.aws.com
deletionPolicy: {{ .deletionPolicy | default "Delete" }}
{{- with .parameters }}
parameters: {{- include "zonal.strings" . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

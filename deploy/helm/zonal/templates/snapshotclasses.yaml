{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
{{- range $v.volumeSnapshotClasses }}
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

{{/* Selectors cannot change, so these are the ones of aws-ebs-csi-driver's chart. Takes (list values app). */}}
{{- define "zonal.selector" -}}
{{- $v := first . -}}
{{- with last . }}app: {{ . }}
{{ end -}}
app.kubernetes.io/name: {{ $v.nameOverride | trunc 63 | trimSuffix "-" | quote }}
app.kubernetes.io/instance: {{ $v.release.name | quote }}
{{- end -}}

{{/* Takes a dict of v and name, and optionally namespace, labels and annotations. */}}
{{- define "zonal.metadata" -}}
{{- $own := include "zonal.selector" (list .v "") | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .v.release.service -}}
{{- $_ = set $own "helm.sh/chart" .v.chart -}}
metadata:
  name: {{ include "zonal.text" .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "zonal.strings" (merge $own (.labels | default dict) .v.customLabels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- include "zonal.strings" . | nindent 4 }}
  {{- end }}
{{- end -}}

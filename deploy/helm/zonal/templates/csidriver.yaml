{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
{{ include "zonal.metadata" (dict "v" $v "name" "ebs.csi.aws.com") }}
spec:
  attachRequired: true
  podInfoOnMount: false
  {{- if not $v.useOldCSIDriver }}
  fsGroupPolicy: File
  {{- end }}
  {{- $period := atoi $v.nodeAllocatableUpdatePeriodSeconds }}
  {{- /* Each refresh then reads the Node, whose labels change hourly. */}}
  {{- if and (lt $period 0) (hasPrefix "metadata-labeler" (lower $v.node.metadataSources)) }}{{ $period = 300 }}{{ end }}
  {{- if and $period (semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version) }}
  nodeAllocatableUpdatePeriodSeconds: {{ max $period 10 }}
  {{- end }}
  {{- if $v.node.selinux }}
  seLinuxMount: true
  {{- end }}
{{- end }}

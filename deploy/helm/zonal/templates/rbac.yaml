{{- $v := include "zonal.values" . | fromYaml }}
{{- if not $v.nodeComponentOnly }}
{{- $account := dict "v" $v "account" $v.controller.serviceAccount.name "accountNamespace" .Release.Namespace }}
{{- range $name, $rules := include "zonal.rules" $v | fromYaml }}
{{- $rules = concat $rules (index $v.sidecars $name).additionalClusterRoleRules }}
{{ include "zonal.grant" (merge (dict "role" (print "ebs-external-" $name "-role") "binding" (print "ebs-csi-" $name "-binding") "rules" $rules) $account) }}
{{- end }}
{{- if $v.sidecars.metadataLabeler.enabled }}
{{ include "zonal.grant" (merge (dict "role" "ebs-metadata-labeler-role" "binding" "ebs-csi-metadata-labeler-binding" "rules" (include "zonal.labeler.rules" . | fromYamlArray)) $account) }}
{{- end }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "create" "update") }}
{{ include "zonal.grant" (merge (dict "role" "ebs-csi-leases-role" "binding" "ebs-csi-leases-rolebinding" "namespace" .Release.Namespace "rules" (list $leases)) $account) }}
{{- if $v.controller.volumeModificationFeature.enabled }}
{{- $watch := merge (dict "verbs" (list "list" "watch")) $leases }}
{{ include "zonal.grant" (merge (dict "role" "ebs-csi-volume-modifier-role" "binding" "ebs-csi-volume-modifier-binding" "namespace" .Release.Namespace "rules" (list $watch)) $account) }}
{{- end }}
{{- end }}
{{- $rules := include "zonal.node.rules" $v | fromYamlArray }}
{{ include "zonal.grant" (dict "v" $v "role" "ebs-csi-node-role" "binding" "ebs-csi-node-getter-binding" "rules" $rules "account" $v.node.serviceAccount.name "accountNamespace" $v.node.namespace) }}

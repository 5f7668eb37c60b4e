{{- $v := include "zonal.values" . | fromYaml }}
{{- $rules := include "zonal.manager.rules" . | fromYaml }}
{{- $account := dict "v" $v "account" $v.controller.serviceAccount.name "accountNamespace" .Release.Namespace }}
{{- if $v.manager.enabled }}
{{ include "zonal.grant" (merge (dict "role" "zonal-manager" "binding" "zonal-manager" "namespace" .Release.Namespace "rules" $rules.leaderElection) $account) }}
{{- end }}
{{- if $v.volumeMoves }}
{{ include "zonal.crd" (list . $v "zonal-csi.github.io_volumemoves.yaml") }}
{{- $moves := merge (dict "role" "zonal-volume-moves" "binding" "zonal-volume-moves") $account }}
{{ include "zonal.grant" (merge (dict "rules" $rules.volumeMoves.cluster) $moves) }}
{{ include "zonal.grant" (merge (dict "rules" $rules.volumeMoves.namespace "namespace" .Release.Namespace) $moves) }}
{{- range $name, $own := $rules.volumeMoves.users }}
{{- $labels := dict (print "rbac.authorization.k8s.io/aggregate-to-" $name) "true" }}
{{- if eq $name "edit" }}{{ $_ := set $labels "rbac.authorization.k8s.io/aggregate-to-admin" "true" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "zonal.metadata" (dict "v" $v "name" (print "zonal-volume-moves-" $name) "labels" $labels) }}
rules: {{- toYaml $own | nindent 2 }}
{{- end }}
{{- end }}

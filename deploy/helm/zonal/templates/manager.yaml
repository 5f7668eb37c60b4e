{{- $v := include "zonal.values" . | fromYaml }}
{{- $rules := include "zonal.manager.rules" . | fromYaml }}
{{- $account := dict "v" $v "account" $v.controller.serviceAccount.name "accountNamespace" .Release.Namespace }}
{{- if $v.manager.enabled }}
{{ include "zonal.grant" (merge (dict "role" "zonal-manager" "binding" "zonal-manager" "namespace" .Release.Namespace "rules" $rules.leaderElection) $account) }}
{{- end }}
{{- $crds := list }}
{{- range $name, $feature := $rules.features }}
{{- if index $v $name }}
{{- $role := print "zonal-" (kebabcase $name) }}
{{- $grant := merge (dict "role" $role "binding" $role) $account }}
{{ include "zonal.grant" (merge (dict "rules" $feature.cluster) $grant) }}
{{- with $feature.namespace }}
{{ include "zonal.grant" (merge (dict "rules" . "namespace" $.Release.Namespace) $grant) }}
{{- end }}
{{- with $feature.crd }}{{ $crds = append $crds . }}{{ end }}
{{- end }}
{{- end }}
{{- range $crd := uniq $crds }}
{{ include "zonal.crd" (list $ $v (print "zonal-csi.github.io_" (lower $crd) ".yaml")) }}
{{- range $name, $own := index $rules.users $crd }}
{{- $labels := dict (print "rbac.authorization.k8s.io/aggregate-to-" $name) "true" }}
{{- if eq $name "edit" }}{{ $_ := set $labels "rbac.authorization.k8s.io/aggregate-to-admin" "true" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "zonal.metadata" (dict "v" $v "name" (print "zonal-" (kebabcase $crd) "-" $name) "labels" $labels) }}
rules: {{- toYaml $own | nindent 2 }}
{{- end }}
{{- end }}

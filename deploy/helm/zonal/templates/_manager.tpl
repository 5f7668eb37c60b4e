{{/* The manager's container. It does not get controller.envFrom, which may hold AWS credentials. Takes the values. */}}
{{- define "zonal.manager" -}}
{{- $args := list "--csi-address=/var/lib/csi/sockets/pluginproxy/csi.sock" (print "--enable-volume-moves=" .volumeMoves) -}}
{{- if .autoExpand }}{{ $args = append $args "--enable-auto-expand=true" }}{{ end -}}
{{- if .snapshotSchedules }}{{ $args = append $args "--enable-snapshot-schedules=true" }}{{ end -}}
{{- if .failover }}{{ $args = concat $args (list "--enable-failover=true" (print "--failover-max-nodes=" (atoi .manager.failover.maxNodes))) }}{{ end -}}
{{- $args = concat $args (list "--health-probe-bind-address=:9809" "--metrics-bind-address=:3309" (include "zonal.verbosity" (list . .manager))) .manager.additionalArgs -}}
{{- $env := list -}}
{{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" -}}
  {{- $env = append $env (dict "name" $name "valueFrom" (dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" $field))) -}}
{{- end -}}
{{- /* With --reuse-values Helm takes an older chart's defaults, which have the controller's and not the manager's. */ -}}
{{- $resources := .manager.resources | default .controller.resources -}}
{{- $security := .manager.securityContext | default .controller.containerSecurityContext -}}
{{ include "zonal.container" (dict "v" . "name" "manager" "image" .image "args" $args "ownEnv" $env "env" .manager.env "resources" $resources "securityContext" $security) }}
command: [/bin/zonal-manager]
ports:
  - {name: healthz-manager, containerPort: 9809}
  - {name: metrics-manager, containerPort: 3309}
livenessProbe:
  httpGet: {path: /healthz, port: healthz-manager}
  initialDelaySeconds: 10
  timeoutSeconds: 15
  failureThreshold: 5
volumeMounts:
  - {name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}
{{- end -}}

{{/* The rules of each role, as in the kustomize components. Features may share a CRD, and users has the roles that come with each. */}}
{{- define "zonal.manager.rules" -}}
leaderElection:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [zonal-manager], verbs: [get, update]}
features:
  volumeMoves:
    crd: volumeMoves
    cluster:
      - {apiGroups: [zonal-csi.github.io], resources: [volumemoves], verbs: [get, list, watch, update]}
      - {apiGroups: [zonal-csi.github.io], resources: [volumemoves/status], verbs: [update]}
      - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, update, delete]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, delete]}
      - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list]}
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      - {apiGroups: [""], resources: [nodes, resourcequotas, events], verbs: [list]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list]}
      - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, create, delete]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses], verbs: [list, create, update, delete]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, create, patch, delete]}
    namespace:
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, patch, delete]}
  autoExpand:
    crd: volumePolicies
    cluster:
      - {apiGroups: [zonal-csi.github.io], resources: [volumepolicies], verbs: [list, watch]}
      - {apiGroups: [zonal-csi.github.io], resources: [volumepolicies/status], verbs: [patch]}
      - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch, patch]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
      - {apiGroups: [storage.k8s.io], resources: [storageclasses, volumeattachments], verbs: [list, watch]}
      - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list, watch]}
    namespace:
      - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  snapshotSchedules:
    crd: volumePolicies
    cluster:
      - {apiGroups: [zonal-csi.github.io], resources: [volumepolicies], verbs: [list, watch]}
      - {apiGroups: [zonal-csi.github.io], resources: [volumepolicies/status], verbs: [patch]}
      - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
      - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch, patch]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
      - {apiGroups: [""], resources: [pods], verbs: [list]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, watch, create, patch, delete]}
      - {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshots], verbs: [list, watch, create, patch, delete]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get]}
      - {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshotcontents], verbs: [get]}
  failover:
    cluster:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
      - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
      - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
users:
  volumeMoves:
    edit:
      - {apiGroups: [zonal-csi.github.io], resources: [volumemoves], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
    view:
      - {apiGroups: [zonal-csi.github.io], resources: [volumemoves], verbs: [get, list, watch]}
  volumePolicies:
    view:
      - {apiGroups: [zonal-csi.github.io], resources: [volumepolicies], verbs: [get, list, watch]}
{{- end -}}

{{/*
A CRD from the folder files. Helm keeps it, since deleting it would delete every object of its kind. One that something else
installed is left alone. It is not in the folder crds, which Helm neither upgrades nor makes optional. Takes (list root values file).
*/}}
{{- define "zonal.crd" -}}
{{- $v := index . 1 }}{{ $crd := (first .).Files.Get (print "files/" (last .)) | fromYaml }}
{{- if not (include "zonal.foreign" (list $v $crd.apiVersion $crd.kind "" $crd.metadata.name)) }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "zonal.metadata" (dict "v" $v "name" $crd.metadata.name "annotations" (set $crd.metadata.annotations "helm.sh/resource-policy" "keep")) }}
spec: {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
{{- end -}}

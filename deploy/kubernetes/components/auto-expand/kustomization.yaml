# Has the manager expand the PVCs whose VolumePolicy has autoExpand. List it after the component manager.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
components:
  - ../volume-policies
# Read below, and not applied. kubectl before 1.27 would drop a resource like it when the component above has run.
configMapGenerator:
  - name: auto-expand
    literals: [enable=--enable-auto-expand=true]
    options:
      disableNameSuffixHash: true
      annotations: {config.kubernetes.io/local-config: "true"}
patches:
  # Changes nothing, but fails the build without the component manager.
  - patch: '{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: zonal-manager, namespace: kube-system}}'
  # Inserted, not appended, so that the order of components does not matter.
  - target: {kind: DaemonSet, name: ebs-csi-node}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/name, value: ebs-plugin}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: "--usage-endpoint=:3310"}
      - {op: add, path: /spec/template/spec/containers/0/ports/1, value: {name: usage, containerPort: 3310}}
# This adds an argument. A JSON patch would need the container's position, and a strategic merge changes it.
replacements:
  - source: {kind: ConfigMap, name: auto-expand, fieldPath: data.enable}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.[=--enable-auto-expand]"]
        options: {create: true}

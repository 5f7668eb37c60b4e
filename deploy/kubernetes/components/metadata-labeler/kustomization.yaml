# Labels each Node with its instance's network interfaces and other volumes, from which a node plugin
# that cannot reach instance metadata computes its attach limit. List it after the component snapshots, whose
# sidecar volume-group-snapshots addresses by position.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: container.yaml
  - target: {kind: DaemonSet, name: ebs-csi-node}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/name, value: ebs-plugin}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--metadata-sources=imds,metadata-labeler,kubernetes"}
# It is the driver, and reaches AWS as the driver does. An overlay below may have changed any of these.
replacements:
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].image"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=metadata-labeler].image"]
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].env"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=metadata-labeler].env"]
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].volumeMounts"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=metadata-labeler].volumeMounts"]

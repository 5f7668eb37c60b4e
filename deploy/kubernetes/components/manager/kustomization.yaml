# Adds zonal-manager to the controller's pod, with every feature off. Each feature is a component
# of its own: volume-moves, auto-expand, snapshot-schedules or failover. List the features after this one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: container.yaml
replacements:
  # It is in the driver's image, which an overlay below may have changed already.
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].image"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=manager].image"]

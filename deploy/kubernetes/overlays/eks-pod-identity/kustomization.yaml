# EKS, with a Pod Identity association for kube-system/ebs-csi-controller-sa. Create that first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
# These run after the patches, so that the metadata labeler, if you add it, reaches AWS as the driver does. The name is a regular expression.
replacements:
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].env"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=^(ebs-plugin|metadata-labeler)$].env"]
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].volumeMounts"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=^(ebs-plugin|metadata-labeler)$].volumeMounts"]
images:
  # Edit this: the image that you pushed.
  - {name: localhost/zonal-driver, newName: localhost/zonal-driver, newTag: dev}
patches:
  - path: controller.yaml

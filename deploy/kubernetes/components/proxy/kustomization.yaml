# Sends the controller's AWS calls through the proxy in the ConfigMap ebs-csi-proxy, and trusts the
# certificates in the optional ConfigMap ebs-csi-ca.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: controller.yaml
# The metadata labeler, if it is there already, is the only other container that calls AWS. The name is a regular expression.
replacements:
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].env"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=^(ebs-plugin|metadata-labeler)$].env"]
  - source: {kind: Deployment, name: ebs-csi-controller, fieldPath: "spec.template.spec.containers.[name=ebs-plugin].volumeMounts"}
    targets:
      - select: {kind: Deployment, name: ebs-csi-controller}
        fieldPaths: ["spec.template.spec.containers.[name=^(ebs-plugin|metadata-labeler)$].volumeMounts"]

# Sends the controller's AWS calls through the proxy in the ConfigMap ebs-csi-proxy, and trusts the
# certificates in the optional ConfigMap ebs-csi-ca. No other container calls AWS, so none is changed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: controller.yaml

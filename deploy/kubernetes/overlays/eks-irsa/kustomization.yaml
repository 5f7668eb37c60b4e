# EKS, with an IAM role for the controller's service account (IRSA).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  # Edit this: the image that you pushed.
  - {name: localhost/zonal-driver, newName: localhost/zonal-driver, newTag: dev}
patches:
  - path: controller.yaml
  - path: serviceaccount.yaml

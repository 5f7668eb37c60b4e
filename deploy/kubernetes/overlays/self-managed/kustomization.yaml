# Any cluster on EC2, with an access key in the Secret kube-system/aws-secret. Create that first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  # Edit this: the image that you pushed.
  - {name: localhost/zonal-driver, newName: localhost/zonal-driver, newTag: dev}
patches:
  - path: controller.yaml

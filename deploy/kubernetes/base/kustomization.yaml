# Names, selectors, service accounts and socket paths are aws-ebs-csi-driver's, so that IAM trust
# policies and registered sockets carry over.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - csidriver.yaml
  - rbac.yaml
  - controller.yaml
  - node.yaml
  - storageclass.yaml
labels:
  - pairs:
      app.kubernetes.io/name: aws-ebs-csi-driver
    includeSelectors: true

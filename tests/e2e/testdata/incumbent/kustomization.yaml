# An installation with the names, selectors, arguments, rights and hook of aws-ebs-csi-driver 1.64,
# on the local cluster's sidecars and simulator. The test names the driver's image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - csidriver.yaml
  - rbac.yaml
  - controller.yaml
  - node.yaml
components:
  - ../../../../deploy/kubernetes/overlays/local/cluster
labels:
  - pairs:
      app.kubernetes.io/name: aws-ebs-csi-driver
    includeSelectors: true

# For nodes whose kubelet keeps its files elsewhere than /var/lib/kubelet. Set the path in settings.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - settings.yaml
replacements:
  - source: {kind: ConfigMap, name: kubelet-dir, fieldPath: data.path}
    targets:
      # Kubelet sends the host's paths, so the plugin must see the directory in the same place.
      - select: {kind: DaemonSet, name: ebs-csi-node}
        fieldPaths:
          - spec.template.spec.volumes.[name=kubelet-dir].hostPath.path
          - spec.template.spec.containers.[name=ebs-plugin].volumeMounts.[name=kubelet-dir].mountPath
      # In these, only what comes before /plugins changes.
      - select: {kind: DaemonSet, name: ebs-csi-node}
        fieldPaths:
          - spec.template.spec.volumes.[name=plugin-dir].hostPath.path
          - spec.template.spec.volumes.[name=registration-dir].hostPath.path
          - spec.template.spec.containers.[name=ebs-plugin].env.[name=STAGING_DIR].value
          - spec.template.spec.containers.[name=node-driver-registrar].env.[name=DRIVER_REG_SOCK_PATH].value
        options: {delimiter: /plugins, index: 0}

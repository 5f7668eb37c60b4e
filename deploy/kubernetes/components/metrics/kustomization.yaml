# Serves the metrics of the driver, of the controller's sidecars and of the manager, each behind a Service.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - services.yaml
patches:
  # The driver's arguments are inserted, not appended, so that the order of components does not matter.
  - target: {kind: DaemonSet, name: ebs-csi-node}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/name, value: ebs-plugin}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: "--http-endpoint=:3302"}
      - {op: add, path: /spec/template/spec/containers/0/args/3, value: "--csi-mount-point-prefix=$(STAGING_DIR)"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: metrics, containerPort: 3302}}
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/name, value: ebs-plugin}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: "--http-endpoint=:3301"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: metrics, containerPort: 3301}}
      - {op: test, path: /spec/template/spec/containers/1/name, value: csi-provisioner}
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: "--http-endpoint=:3302"}
      - {op: add, path: /spec/template/spec/containers/1/ports, value: [{name: metrics-prov, containerPort: 3302}]}
      - {op: test, path: /spec/template/spec/containers/2/name, value: csi-attacher}
      - {op: add, path: /spec/template/spec/containers/2/args/-, value: "--http-endpoint=:3303"}
      - {op: add, path: /spec/template/spec/containers/2/ports, value: [{name: metrics-attach, containerPort: 3303}]}
      - {op: test, path: /spec/template/spec/containers/3/name, value: csi-resizer}
      - {op: add, path: /spec/template/spec/containers/3/args/-, value: "--http-endpoint=:3304"}
      - {op: add, path: /spec/template/spec/containers/3/ports, value: [{name: metrics-resizer, containerPort: 3304}]}
      - {op: test, path: /spec/template/spec/containers/4/name, value: liveness-probe}
      # Its --http-endpoint would move /healthz too.
      - {op: add, path: /spec/template/spec/containers/4/args/-, value: "--metrics-address=:3305"}
      - {op: add, path: /spec/template/spec/containers/4/ports, value: [{name: metrics-lp, containerPort: 3305}]}

# Runs the manager under killed-manager.sh. The driver's image has no shell.
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tools, emptyDir: {}}
- op: add
  path: /spec/template/spec/initContainers
  value:
    - name: tools
      image: busybox:1.35
      command: [cp, -RP, /bin, /tools/]
      volumeMounts: [{name: tools, mountPath: /tools}]
- op: add
  path: ${MANAGER}/volumeMounts/-
  value: {name: tools, mountPath: /tools}
- op: replace
  path: ${MANAGER}/command
  value: [/tools/bin/env, PATH=/tools/bin, "PROXY=${PROXY}", "ORDERS=${ORDERS}", sh, -c, ${SCRIPT}, sh]

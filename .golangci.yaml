version: "2"

run:
  build-tags: [vm, moto, nomad, move, manager, recovery, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        driver-links-no-test-code:
          files: ["**/pkg/**", "**/cmd/zonal-driver/**", "!**/pkg/cloud/mock/**", "!$test"]
          deny:
            - pkg: github.com/zonal-csi/zonal/internal/sim
            - pkg: github.com/zonal-csi/zonal/internal/testutil
            - pkg: github.com/zonal-csi/zonal/pkg/cloud/mock
            - pkg: github.com/golang/mock
            - pkg: sigs.k8s.io/controller-runtime
        sdk-stays-behind-cloud:
          files: ["$all", "!**/pkg/cloud/ebs/**", "!**/pkg/cloud/metadata/**", "!**/tests/contract/**", "!$test"]
          deny:
            - pkg: github.com/aws
        contract-checks-share-nothing-with-the-driver:
          files: ["**/tests/contract/**"]
          deny:
            - pkg: github.com/zonal-csi/zonal/pkg
        only-the-driver-knows-grpc:
          files: ["**/pkg/cloud/**", "**/pkg/mounter/**", "**/cmd/**", "!$test"]
          deny:
            - pkg: google.golang.org/grpc
            - pkg: github.com/container-storage-interface
        simulator-shares-nothing-with-the-client:
          files: ["**/internal/sim/**", "**/cmd/zonal-sim/**"]
          deny:
            - pkg: github.com/zonal-csi/zonal/pkg
            - pkg: github.com/zonal-csi/zonal/internal/slots
    gocyclo:
      min-complexity: 20
    gosec:
      excludes:
        - G101 # It goes by names such as "token". The only credentials here are dummies.
        - G103 # ioctls and direct I/O need unsafe.
        - G115 # Kernel and on-disk structures fix their integer types. Sizes are checked where they are parsed.
        - G204 # Running filesystem tools is the job, and no shell is involved.
        - G304 # So is opening the paths that the orchestrator names.
        - G404 # Jitter and simulation need no secret randomness.
        - G702 # G204 by another route.
        - G703 # G304 by another route.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [gosec]
        text: G306 # Tests write scripts that must be executable.
      - path: _test\.go$
        linters: [gocritic]
        text: mapKey # Tests type keys with stray spaces on purpose.

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/zonal-csi/zonal]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

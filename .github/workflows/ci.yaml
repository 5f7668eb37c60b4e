name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        targets:
          - test
          - demo test-contract test-moto soak-short
          - test-move
          - lint check-generated check-compatibility
    steps: &steps
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/check
        with:
          targets: ${{ matrix.targets }}

  unit:
    name: make test-unit, without root
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make test-unit

  # These need Debian 12 with cgroup v1, which no hosted runner is. The repository's variable
  # DEBIAN_RUNNER names a runner of your own. They run as root, so never for a pull request.
  end-to-end:
    name: make ${{ matrix.targets }}
    if: github.event_name == 'push' && vars.DEBIAN_RUNNER != ''
    runs-on: ${{ vars.DEBIAN_RUNNER }}
    timeout-minutes: 60
    strategy:
      matrix:
        targets:
          - e2e-vm e2e-nomad e2e e2e-operator
    steps: *steps

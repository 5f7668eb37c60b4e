# The suites that take too long for every change.
name: Scheduled

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}

jobs:
  check:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        targets:
          - test-worst-case
          - soak
          - soak-guards
          - fuzz
    steps: &steps
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # e2e-upgrade builds an earlier release.
      - uses: ./.github/actions/check
        with:
          targets: ${{ matrix.targets }}

  # As in ci.yaml, the local cluster needs a runner of your own.
  end-to-end:
    name: make ${{ matrix.targets }}
    if: vars.DEBIAN_RUNNER != ''
    runs-on: ${{ vars.DEBIAN_RUNNER }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        targets:
          - e2e-upstream
          - e2e-oldest
          - e2e-move
          - e2e-manager
          - e2e-recovery
          - e2e-upgrade
    steps: *steps

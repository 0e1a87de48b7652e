name: CI

on:
  push: {branches: [main]}
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The test cluster is made of Debian's packages, and needs namespaces and cgroups of its own.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --cgroupns host --volume /var/tmp --volume /lib/modules:/lib/modules:ro
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      # The runner has not loaded br_netfilter, and this image has no modprobe to load it with.
      - run: apt-get update -qq && apt-get install -y -qq kmod && modprobe br_netfilter
      - run: .ci/run

  platforms:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95
      - run: make test-platforms

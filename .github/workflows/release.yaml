name: Release

on:
  push: {tags: ["v*"]}

permissions:
  contents: read

jobs:
  plugins:
    strategy:
      matrix:
        include:
          - {system: macos-15, target: aarch64-apple-darwin}
          - {system: macos-15, target: x86_64-apple-darwin}
          - {system: windows-2022, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup default 1.95 && rustup target add ${{ matrix.target }}
      - run: make plugin TARGET=${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/plugins/${{ matrix.target }}

  publish:
    needs: plugins
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    env:
      # The repository's own settings say where its images go.
      REGISTRY: ${{ vars.REGISTRY }}
      DOWNLOADS: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Check that the tag names the version
        run: |
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" charts/lull/Chart.yaml
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v4
        with: {path: dist/plugins}
      - run: rustup default 1.95 && sudo apt-get update && sudo apt-get install -y gcc-aarch64-linux-gnu
      - run: make release PLUGINS=dist/plugins
      - name: Log in, for skopeo and Helm
        env:
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - run: make push PLUGINS=dist/plugins
      - env:
          GH_TOKEN: ${{ github.token }}
        run: find dist/release -maxdepth 1 -type f -exec gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes {} +

# shellcheck shell=bash disable=SC2034
# What the scripts of a release share. They run from the repository's root.

VERSION=$(sed -n 's/^appVersion: //p' charts/lull/Chart.yaml)
OUT=dist/release
IMAGES=(lull-operator lull-agent)
declare -A LINUX=([amd64]=x86_64-unknown-linux-gnu [arm64]=aarch64-unknown-linux-gnu)
# The other platforms of the plugin, by their names in Krew.
declare -A DESKTOP=([darwin-amd64]=x86_64-apple-darwin [darwin-arm64]=aarch64-apple-darwin [windows-amd64]=x86_64-pc-windows-msvc)

die() {
  echo "release: $*" >&2
  exit 1
}

check_registry() {
  [[ ${REGISTRY:-} =~ ^[[:alnum:].-]+(:[0-9]+)?(/[a-z0-9._-]+)*$ ]] ||
    die "REGISTRY is '${REGISTRY:-}': write a host and a path in lower case, such as registry.example.com/lull"
}

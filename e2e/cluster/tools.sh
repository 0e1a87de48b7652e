# shellcheck shell=bash
# Installs the programs that the tests, the linters and a release need.

conda_install() { # PREFIX PACKAGE...
  local prefix=$1 conda
  shift
  [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "install micromamba (or mamba or conda) first: $* come from conda-forge"
  echo "Installing $* from conda-forge"
  rm -rf "$prefix"
  "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.installed"
}

debian_install() { # PACKAGE...
  [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ] || return 0
  [ "$EUID" = 0 ] || die "install these Debian packages first, or run as root: $*"
  echo "Installing $*"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Unpacked and not installed, which would start them as services.
unpack() { # PACKAGE...
  local archive
  echo "Unpacking $* from Debian"
  mkdir -p "$EXTRAS/debs/partial"
  apt-get update -qq
  apt-get install -y -qq --download-only --reinstall --no-install-recommends -o Dir::Cache::archives="$EXTRAS/debs" "$@" >/dev/null
  for archive in "$EXTRAS"/debs/*.deb; do dpkg -x "$archive" "$EXTRAS"; done
}

install_go() { command -v go >/dev/null || conda_install "$EXTRAS/go" go-nocgo; }

# shellcheck source=e2e/cluster/neighbours.sh
. "$HERE/neighbours.sh"

install_peers() { [ -e "$EXTRAS/usr/bin/h2load" ] || unpack haproxy nginx wrk nghttp2-client; }
install_promtool() { [ -e "$EXTRAS/usr/bin/promtool" ] || unpack prometheus; }
install_servers() { [ -e "$EXTRAS/usr/bin/redis-cli" ] || unpack php-fpm redis-server redis-tools; }

install_h2spec() {
  [ ! -e "$EXTRAS/h2spec" ] || return 0
  install_go
  echo "Building h2spec"
  (cd / && GOBIN=$EXTRAS go install github.com/summerwind/h2spec/cmd/h2spec@v2.2.1+incompatible)
}

install_nodes() { driver_install; }
install_release() { conda_install "$SHIPPING/release" jq skopeo kubernetes-helm "kubernetes-client=$K8S"; }
install_linters() { conda_install "$SHIPPING/linters" actionlint cargo-deny; }

# Each architecture's compiler is a cross compiler on the other's machines.
install_cross() {
  rustup -q target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
  command -v aarch64-linux-gnu-gcc >/dev/null || debian_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  command -v x86_64-linux-gnu-gcc >/dev/null || debian_install gcc-x86-64-linux-gnu libc6-dev-amd64-cross
}

# Zig compiles the C of the TLS library for systems whose own compilers don't run here.
install_platforms() {
  rustup -q target add x86_64-apple-darwin aarch64-apple-darwin x86_64-pc-windows-gnu
  conda_install "$SHIPPING/zig" zig=0.15 nasm
  [ -e "$SHIPPING/zig/bin/cargo-zigbuild" ] || cargo install -q --locked --debug --root "$SHIPPING/zig" cargo-zigbuild@0.25.1
}

install_registry() {
  [ -e "$EXTRAS/usr/bin/docker-registry" ] || unpack docker-registry
  conda_install "$SHIPPING/users" syft kubectl-krew
}

install_docker() { [ -e "$EXTRAS/usr/sbin/dockerd" ] || unpack docker.io debootstrap; }
# kubeadm needs a newer etcd than Debian's or conda-forge's.
install_kind-node() {
  install_docker
  install_tools "$SHIPPING/etcd" go.etcd.io/etcd/server/v3@v3.6.18 .
}

install_qemu() { debian_install qemu-system-x86 qemu-system-arm cpio kmod; }

cmd_install() {
  case ${1:-} in nodes | release | cross | platforms)
    "install_$1"
    return
    ;;
  esac
  driver_install
  conda_install "$APPS" nginx nodejs=22 consul=1.7 shellcheck ruff prometheus=2
  case ${1:-} in
    frameworks) conda_install "$FRAMEWORKS" openjdk=17 maven python=3.12 celery redis-py redis-server grpcio websockets gunicorn uvicorn mypy ;;
    peers | promtool | servers | go | h2spec | istio | ingress | autoscaler | firewall | cert-manager | nacos | helm3 | \
      argo | containerd2 | gvisor | linters | registry | docker | kind-node | qemu) "install_$1" ;;
  esac
}

# shellcheck shell=bash
# The cluster as plain processes. Each node has its own network, mount, PID and cgroup namespaces, and the first
# also runs the control plane. The network has no route out, so pod and Service addresses exist only inside it.

# shellcheck source=e2e/cluster/cgroups.sh
. "$HERE/cgroups.sh"
# shellcheck source=e2e/cluster/node.sh
. "$HERE/node.sh"

PACKAGES=(containerd runc containernetworking-plugins iptables nftables conntrack iproute2 procps
  busybox-static etcd-server etcd-client tini openssl kmod)

need_root() {
  [ "$EUID" = 0 ] || die "with no Docker engine the cluster needs root: run as root, or start Docker"
}

driver_check() {
  need_root
  command -v apt-get >/dev/null || die "with no Docker engine the cluster needs Debian's packages"
  unshare --net --mount --pid --fork true 2>/dev/null || die "this root may not make namespaces, as in a container that is not privileged"
}

driver_install() {
  driver_check
  debian_install "${PACKAGES[@]}"
  conda_install "$TOOLS" "kubernetes-server=$K8S" "kubernetes-client=$K8S" kubernetes-helm coredns
}

# Names the node that the functions after it act on.
select_node() { # node-N
  [[ $1 =~ ^node-[1-4]$ ]] || die "'$1' is no node's name: write node-1 to node-4"
  NODE_NAME=$1
  NODE_NUMBER=${1#node-}
  NODE_STATE=$STATE/$1
  # The name of the node's network namespace and of its cgroup.
  NODE=$NAME-$NODE_NUMBER
}

driver_nodes() { find "$STATE" -maxdepth 1 -name 'node-?' -printf '%f\n' | sort; }

write_credentials() (
  cd "$STATE" || exit
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lull-ca -keyout ca.key -out ca.crt 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lull -keyout tls.key -out tls.crt \
    -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:127.0.0.1,IP:$(node_address 1),IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  openssl genrsa -out sa.key 2048 2>/dev/null
  echo "$(openssl rand -hex 16),admin,admin,system:masters" >tokens.csv
)

write_node_config() (
  local file
  mkdir -p "$NODE_STATE"/{cni,log}
  cd "$NODE_STATE" || exit
  for file in "$HERE"/config/*; do
    sed "s|@STATE@|$STATE|; s|@NODE_STATE@|$NODE_STATE|; s|@TOKEN@|$(cut -d, -f1 "$STATE/tokens.csv")|
      s|@FIRST_IP@|$(node_address 1)|; s|@NODE_IP@|$(node_address "$NODE_NUMBER")|
      s|@POD_NETWORK@|$(pod_network "$NODE_NUMBER")|
      s|@MORE_RANGES@|${LULL_DUAL_STACK:+, [{\"subnet\": \"$POD_NETWORK6\"\}]}|" "$file" >"${file##*/}"
  done
  mv ./*.conflist cni
  mv kubeconfig "$STATE"
)

# The nodes share a segment, which is a bridge of the first. Each routes the others' pods to them.
connect_node() {
  local other
  ip netns add "$NODE"
  if [ "$NODE_NUMBER" = 1 ]; then
    ip -n "$NODE" link add node0 type bridge
  else
    ip -n "$NODE" link add node0 type veth peer name "$NODE_NAME" netns "$NAME-1"
    ip -n "$NAME-1" link set "$NODE_NAME" master node0 up
  fi
  ip -n "$NODE" addr add "$(node_address "$NODE_NUMBER")/24" dev node0
  ip -n "$NODE" link set lo up
  ip -n "$NODE" link set node0 up
  ip -n "$NODE" route add 10.96.0.0/16 dev node0
  for other in $(seq "${LULL_NODES:-1}"); do
    [ "$other" = "$NODE_NUMBER" ] || ip -n "$NODE" route add "$(pod_network "$other")" via "$(node_address "$other")"
  done
}

launch_node() {
  (
    cgroups_create
    echo $BASHPID >"$NODE_STATE/pid"
    exec setsid nsenter --net="/run/netns/$NODE" unshare --cgroup "$SELF" _enter "$NODE_NAME"
  ) </dev/null &>"$NODE_STATE/log/node" &
  disown
}

driver_up() {
  local number
  need_root
  write_credentials
  [ -d /proc/sys/net/bridge ] || modprobe br_netfilter
  for number in $(seq "${LULL_NODES:-1}"); do
    select_node "node-$number"
    write_node_config
    connect_node
  done
  for number in $(seq "${LULL_NODES:-1}"); do
    select_node "node-$number"
    launch_node
    if ! (until_ok "${LULL_BOOT_SECONDS:-150}" test -e "$NODE_STATE/started"); then
      tail -n 15 "$NODE_STATE"/log/* >&2
      die "$NODE_NAME did not start"
    fi
  done
  install -D /bin/busybox "$STATE/pause/sleep"
  "$HERE/../../images/oci-archive" localhost/pause:1 "$STATE/pause" "$STATE/pause.tar" /sleep 2147483647
  cmd_load "$STATE/pause.tar"
}

# The process that holds the node's namespaces. Fails unless the recorded one is still this node's.
launcher_pid() {
  local pid
  pid=$(cat "$NODE_STATE/pid" 2>/dev/null) && [ "$(ip netns identify "$pid" 2>/dev/null)" = "$NODE" ] && echo "$pid"
}

driver_down() {
  local node launcher init
  for node in $(driver_nodes); do
    select_node "$node"
    if launcher=$(launcher_pid); then
      init=$(pgrep -P "$launcher") || init=$launcher
      kill -KILL "$init" # the end of PID 1 ends every process of the node
      until_ok 30 test ! -e "/proc/$init"
    fi
    cgroups_remove
    ip netns del "$NODE" 2>/dev/null || true
  done
}

driver_exec() {
  select_node node-1
  launcher_pid >/dev/null || die "$NAME is not up"
  nsenter --net="/run/netns/$NODE" -- "$@"
}

driver_on() { # NODE CMD...
  local launcher
  select_node "$1"
  launcher=$(launcher_pid) || die "$1 of $NAME is not up"
  nsenter --target "$(pgrep -P "$launcher")" --net --mount --pid --uts -- "${@:2}"
}

driver_node() { driver_on node-1 "$@"; }
driver_signal() { driver_on "$1" kill "-$3" "$(cat "$STATE/$1/$2.pid")"; }
driver_restart() { driver_signal node-1 "$1" KILL; }
driver_etcdctl() { ETCDCTL_API=3 driver_exec etcdctl "$@"; }

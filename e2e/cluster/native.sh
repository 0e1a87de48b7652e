# shellcheck shell=bash
# The cluster as plain processes in their own network, mount, PID and cgroup namespaces. The
# network has no route out, so pod and Service addresses exist only inside it.

# shellcheck source=e2e/cluster/cgroups.sh
. "$HERE/cgroups.sh"

NODE_IP=10.200.0.1
PACKAGES=(containerd runc containernetworking-plugins iptables conntrack iproute2 procps
  busybox-static etcd-server etcd-client tini openssl)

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
  if [ "$(dpkg-query -Wf '${db:Status-Status}\n' "${PACKAGES[@]}" 2>&1 | sort -u)" != installed ]; then
    echo "Installing ${PACKAGES[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${PACKAGES[@]}" >/dev/null
  fi
  conda_install "$TOOLS" "kubernetes-server=$K8S" "kubernetes-client=$K8S" kubernetes-helm coredns
}

write_config() (
  local file token
  cd "$STATE" || exit
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lull-ca -keyout ca.key -out ca.crt 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lull -keyout tls.key -out tls.crt \
    -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  openssl genrsa -out sa.key 2048 2>/dev/null
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  for file in "$HERE"/config/*; do
    sed "s|@STATE@|$STATE|; s|@NODE_IP@|$NODE_IP|; s|@TOKEN@|$token|" "$file" >"${file##*/}"
  done
  mkdir cni log
  mv ./*.conflist cni
)

cmd__enter() {
  cgroups_delegate
  exec unshare --mount --pid --uts --ipc --fork --kill-child --mount-proc tini -- "$SELF" _boot
}

isolate_node() {
  local key dir
  hostname node-1
  cgroups_mount
  # The kubelet insists on writing these machine-wide settings: it gets private files instead.
  for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat /proc/sys/$key >"sysctl-${key##*/}"
    mount --bind "sysctl-${key##*/}" /proc/sys/$key
  done
  mkdir -p /var/lib/kubelet /var/lib/cni kubelet
  for dir in /run /var/log /var/lib/cni; do mount -t tmpfs tmpfs $dir; done
  mount --bind kubelet /var/lib/kubelet
  mount --make-rshared /

  ip link set lo up
  ip link add node0 type bridge
  ip addr add $NODE_IP/24 dev node0
  ip link set node0 up
  ip route add 10.96.0.0/16 dev node0
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

keep_running() { # NAME CMD...
  while :; do
    "${@:2}" &>>"log/$1" &
    echo $! >"$1.pid"
    wait $! || sleep 3
  done
}

# PID 1's child inside the namespaces.
cmd__boot() {
  cd "$STATE" || exit
  isolate_node
  keep_running etcd etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 &
  keep_running containerd containerd --config containerd.toml &
  # Debian's etcd 3.4 can't report watch progress; with the watch cache on, new watches time out.
  keep_running apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --watch-cache=false --advertise-address $NODE_IP \
    --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv \
    --authorization-mode Node,RBAC --service-cluster-ip-range 10.96.0.0/16 --allow-privileged \
    --service-account-key-file sa.key --service-account-signing-key-file sa.key \
    --service-account-issuer https://kubernetes.default.svc \
    --kubelet-preferred-address-types InternalIP &
  until_ok 90 kubectl get --raw /readyz
  kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --kube-api-qps 100 --kube-api-burst 200 \
    --service-account-private-key-file sa.key --root-ca-file ca.crt &>log/controller-manager &
  kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 &>log/scheduler &
  keep_running kubelet kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip $NODE_IP &
  until_ok 60 kubectl get node node-1
  kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.244.0.0/16 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
    --conntrack-tcp-timeout-close-wait 0 &>log/kube-proxy &
  coredns -conf Corefile &>log/coredns &
  touch started
  wait
}

driver_up() {
  need_root
  write_config
  [ -d /proc/sys/net/bridge ] || modprobe br_netfilter
  ip netns add "$NAME"
  (
    cgroups_create
    echo $BASHPID >"$STATE/pid"
    exec setsid nsenter --net="/run/netns/$NAME" unshare --cgroup "$SELF" _enter
  ) </dev/null &>"$STATE/log/node" &
  disown
  if ! (until_ok "${LULL_BOOT_SECONDS:-150}" test -e "$STATE/started"); then
    tail -n 15 "$STATE"/log/* >&2
    die "the node did not start"
  fi
  install -D /bin/busybox "$STATE/pause/sleep"
  "$HERE/../../images/oci-archive" localhost/pause:1 "$STATE/pause" "$STATE/pause.tar" /sleep 2147483647
  cmd_load "$STATE/pause.tar"
}

# The process that holds the namespaces. Fails unless the recorded one is still this cluster's.
launcher_pid() {
  local pid
  pid=$(cat "$STATE/pid" 2>/dev/null) && [ "$(ip netns identify "$pid" 2>/dev/null)" = "$NAME" ] && echo "$pid"
}

driver_down() {
  local launcher init
  if launcher=$(launcher_pid); then
    init=$(pgrep -P "$launcher") || init=$launcher
    kill -KILL "$init" # the end of PID 1 ends every process of the node
    until_ok 30 test ! -e "/proc/$init"
  fi
  cgroups_remove
  ip netns del "$NAME" 2>/dev/null || true
}

driver_exec() {
  launcher_pid >/dev/null || die "$NAME is not up"
  nsenter --net="/run/netns/$NAME" -- "$@"
}

driver_node() {
  local launcher
  launcher=$(launcher_pid) || die "$NAME is not up"
  nsenter --target "$(pgrep -P "$launcher")" --net --mount --pid --uts -- "$@"
}

driver_restart() { driver_node kill -KILL "$(cat "$STATE/$1.pid")"; }
driver_etcdctl() { ETCDCTL_API=3 driver_exec etcdctl "$@"; }

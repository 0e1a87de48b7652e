# shellcheck shell=bash
# What runs inside a native node's namespaces.

POD_NETWORK6=fd00:244::/64

node_address() { echo "10.200.0.$1"; }
pod_network() { echo "10.244.$((($1 - 1) * 64)).0/18"; }

cmd__enter() { # NODE
  select_node "$1"
  cgroups_delegate
  exec unshare --mount --pid --uts --ipc --fork --kill-child --mount-proc tini -- "$SELF" _boot "$1"
}

isolate_node() {
  local key dir
  hostname "$NODE_NAME"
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
  sysctl -qw net.ipv4.ip_forward=1
  # Pods' bridges need Services' rules. The nodes' segment must not have them, as no switch would.
  sysctl -qw net.bridge.bridge-nf-call-iptables=0
  ip link add cni0 type bridge nf_call_iptables 1 nf_call_ip6tables 1
  [ -z "${LULL_DUAL_STACK:-}" ] || sysctl -qw net.ipv6.conf.all.forwarding=1
  # As on most clusters, a pod calls other nodes from its own node's address. To their NodePorts it is then an outsider.
  iptables -t nat -A POSTROUTING -s "$(pod_network "$NODE_NUMBER")" -d "$(node_address 0)/24" -j MASQUERADE
}

keep_running() { # NAME CMD...
  while :; do
    "${@:2}" &>>"log/$1" &
    echo $! >"$1.pid"
    wait $! || sleep 3
  done
}

start_control_plane() {
  keep_running etcd etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 &
  # Debian's etcd 3.4 can't report watch progress; with the watch cache on, new watches time out.
  # The request headers are for an aggregated API, such as a metrics server's.
  keep_running apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --watch-cache=false \
    --advertise-address "$(node_address 1)" \
    --tls-cert-file ../tls.crt --tls-private-key-file ../tls.key --token-auth-file ../tokens.csv \
    --authorization-mode Node,RBAC --service-cluster-ip-range "10.96.0.0/16${LULL_DUAL_STACK:+,fd00:96::/112}" --allow-privileged \
    --service-account-key-file ../sa.key --service-account-signing-key-file ../sa.key \
    --service-account-issuer https://kubernetes.default.svc \
    --proxy-client-cert-file ../tls.crt --proxy-client-key-file ../tls.key --requestheader-client-ca-file ../ca.crt \
    --requestheader-allowed-names lull --requestheader-username-headers X-Remote-User \
    --requestheader-group-headers X-Remote-Group --requestheader-extra-headers-prefix X-Remote-Extra- \
    --kubelet-preferred-address-types InternalIP &
  until_ok 90 kubectl get --raw /readyz
  kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --kube-api-qps 100 --kube-api-burst 200 \
    --service-account-private-key-file ../sa.key --root-ca-file ../ca.crt &>log/controller-manager &
  kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 &>log/scheduler &
  keep_running coredns coredns -conf Corefile &
}

# It takes no kubeconfig, so the node's own /run is given what a pod would have.
start_firewall() {
  local account=/run/secrets/kubernetes.io/serviceaccount tables
  mkdir -p $account
  cp ../ca.crt $account
  cut -d, -f1 ../tokens.csv | tr -d '\n' >$account/token
  # The plugin's own rules need nftables' queue, which some kernels lack. These hand it each new connection on any kernel.
  for tables in iptables ip6tables; do
    $tables -t mangle -A FORWARD -m conntrack --ctstate NEW -j NFQUEUE --queue-num 100 --queue-bypass
  done
  keep_running firewall env KUBERNETES_SERVICE_HOST="$(node_address 1)" KUBERNETES_SERVICE_PORT=6443 \
    "$NEIGHBOURS/firewall/bin/cmd" --hostname-override "$NODE_NAME" --disable-nri --metrics-bind-address 127.0.0.1:9080 &
}

# PID 1's child inside the namespaces.
cmd__boot() { # NODE
  select_node "$1"
  cd "$NODE_STATE" || exit
  isolate_node
  keep_running containerd env "PATH=$PATH:$NEIGHBOURS/gvisor/bin" containerd --config containerd.toml &
  [ "$NODE_NUMBER" != 1 ] || start_control_plane
  keep_running kubelet kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip "$(node_address "$NODE_NUMBER")" &
  until_ok 60 kubectl get node "$NODE_NAME"
  keep_running kube-proxy kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode "${LULL_PROXY_MODE:-iptables}" \
    --cluster-cidr "10.244.0.0/16${LULL_DUAL_STACK:+,$POD_NETWORK6}" --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 &
  [ -z "${LULL_FIREWALL:-}" ] || start_firewall
  touch started
  wait
}

# shellcheck shell=bash
# The cluster as a kind node, for machines that run a Docker engine.

PATH=$TOOLS-kind/bin:$PATH

driver_install() {
  conda_install "$TOOLS-kind" kubernetes-kind "kubernetes-client=$K8S" kubernetes-helm
}

driver_up() {
  [ "${LULL_NODES:-1}" = 1 ] || die "several nodes need LULL_DRIVER=native"
  kind create cluster --name "$NAME" --image "kindest/node:v$K8S" --kubeconfig "$KUBECONFIG" --wait 120s
  # The load generator finds pods through DNS and adds a lag of its own, so CoreDNS must add none.
  local corefile='.:53 {\n health\n ready\n kubernetes cluster.local\n}\n'
  kubectl -n kube-system patch configmap coredns -p "{\"data\": {\"Corefile\": \"$corefile\"}}"
  kubectl -n kube-system rollout restart deployment coredns
  kubectl -n kube-system rollout status deployment coredns --timeout 120s
}

driver_down() { kind delete cluster --name "$NAME" --kubeconfig "$KUBECONFIG"; }
driver_exec() { "$@"; }
driver_nodes() { echo "$NAME-control-plane"; }
driver_on() { docker exec -i "$@"; }
driver_node() { driver_on "$(driver_nodes)" "$@"; }
driver_signal() { driver_on "$1" pkill "-$3" -x "$2"; }
driver_check() { :; }

driver_restart() {
  case $1 in
    kubelet | containerd) driver_node systemctl kill --kill-whom=main -s KILL "$1" ;;
    *) driver_node crictl stop "$(driver_node crictl ps -q --name "$1")" ;;
  esac
}

driver_etcdctl() {
  local pki=/etc/kubernetes/pki/etcd
  kubectl -n kube-system exec "etcd-$NAME-control-plane" -- etcdctl --cacert $pki/ca.crt --cert $pki/server.crt --key $pki/server.key "$@"
}

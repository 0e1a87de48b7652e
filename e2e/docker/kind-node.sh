# shellcheck shell=bash
# A stand-in for kind's node image: kind's own start-up files, on Debian, with Kubernetes from conda-forge.

KIND=sigs.k8s.io/kind@v0.31.0
TOOLS=/var/tmp/lull-tools
K8S=1.34.3

make_node() { # FOLDER
  local node=$1 files key
  bootstrap "$node" systemd,dbus,containerd,runc,containernetworking-plugins,conntrack,iptables,iproute2,ethtool,kmod,procps,curl,jq,busybox-static
  files=$(cd / && go mod download -json $KIND | sed -n 's/.*"Dir": "\(.*\)",/\1/p')/images/base/files
  cp -r --no-preserve=mode "$files"/{etc,kind,usr} "$node"
  chmod +x "$node"/usr/local/bin/* "$node"/kind/bin/*
  install -t "$node/usr/bin" $TOOLS/$K8S/bin/{kubeadm,kubelet,kubectl,kube-apiserver,kube-controller-manager,kube-scheduler,kube-proxy,coredns} \
    $TOOLS/shipping/etcd/bin/server
  mv "$node/usr/bin/server" "$node/usr/bin/etcd"
  ln -s /usr/bin/{containerd,kube-proxy} "$node/usr/local/bin"
  ln -s /lib/systemd/systemd "$node/usr/sbin/init"
  mkdir -p "$node"/{opt/cni,etc/cni/net.d,etc/kubernetes/manifests,kind/manifests}
  ln -s /usr/lib/cni "$node/opt/cni/bin"
  echo "v$K8S" >"$node/kind/version"

  # A bridge takes the place of kind's network plugin, and there is no storage.
  sed 's|@POD_NETWORK@|10.244.0.0/24|; s|@NODE_STATE@|/run|' e2e/cluster/config/*.conflist >"$node/etc/cni/net.d/bridge.conflist"
  for key in cni storage; do
    echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: no-$key, namespace: kube-system}}" | sed '1i---' >"$node/kind/manifests/default-$key.yaml"
  done
  # The node must work without CAP_SYS_RESOURCE, and leave the machine's own settings alone.
  sed -i '/base_runtime_spec/d; s/restrict_oom_score_adj = false/restrict_oom_score_adj = true/' "$node/etc/containerd/config.toml"
  sed -i '/^OOMScoreAdjust/d; /^Limit/d; /modprobe/d' "$node/etc/systemd/system/containerd.service"
  install e2e/docker/prepare-node.sh "$node/kind/bin"
  cat >"$node/etc/systemd/system/prepare-node.service" <<END
[Unit]
After=containerd.service
Before=kubelet.service multi-user.target
[Service]
Type=oneshot
ExecStart=/kind/bin/prepare-node.sh
[Install]
WantedBy=multi-user.target
END
  rm -f "$node"/etc/systemd/system/*.wants/* "$node"/lib/systemd/system/multi-user.target.wants/getty*
  chroot "$node" systemctl -q enable kubelet containerd undo-mount-hacks prepare-node
  chroot "$node" systemctl -q mask systemd-{binfmt,sysctl,modules-load,random-seed}.service getty.target
  touch "$node/.made"
}

# Every program of the control plane runs from the node's own files, under the name that kubeadm expects.
import_node() { # FOLDER
  local name names=() entrypoint
  tar -c -C "$1" . | docker import - node-files >/dev/null
  for name in $("$1/usr/bin/kubeadm" config images list --kubernetes-version "v$K8S") registry.k8s.io/pause:3.10; do
    case $name in
      *pause*) entrypoint='["/bin/sleep", "infinity"]' ;;
      *coredns*) entrypoint='["/usr/bin/coredns"]' ;;
      *) entrypoint='[]' ;;
    esac
    printf 'FROM node-files\nENTRYPOINT %s\n' "$entrypoint" | docker build -q -t "$name" - >/dev/null
    names+=("$name")
  done
  mkdir "$TMPDIR/node"
  docker save -o "$TMPDIR/node/images.tar" "${names[@]}"
  docker build -q -t "kindest/node:v$K8S" -f - "$TMPDIR/node" >/dev/null <<END
FROM node-files
COPY images.tar /kind/
ENV container docker
STOPSIGNAL SIGRTMIN+3
ENTRYPOINT ["/usr/local/bin/entrypoint", "/sbin/init"]
END
}

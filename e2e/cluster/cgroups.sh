# shellcheck shell=bash
# A native node's own cgroup tree, on cgroup v1 or v2.

V1_CONTROLLERS="cpu cpuacct cpuset memory devices freezer blkio pids systemd"
V2_CONTROLLERS="+cpu +cpuset +memory +pids"

cgroup_v2() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

cgroup_v1_join() { # DIR: makes the cgroup, and moves the caller into it
  local file
  mkdir -p "$1"
  if [ -e "$1/cpuset.cpus" ]; then
    for file in cpuset.cpus cpuset.mems; do cat "$1/../$file" >"$1/$file"; done
  fi
  echo $BASHPID >"$1/cgroup.procs"
}

# Moves the caller into new cgroups, which become the root of the node's cgroup namespace.
cgroups_create() {
  local controller own dir
  if cgroup_v2; then
    # A v2 cgroup that holds processes can't hand controllers down, so ours hangs from the root.
    echo "$V2_CONTROLLERS" >/sys/fs/cgroup/cgroup.subtree_control
    mkdir -p "/sys/fs/cgroup/$NODE/node"
    echo "/sys/fs/cgroup/$NODE" >"$NODE_STATE/cgroups"
    echo $BASHPID >"/sys/fs/cgroup/$NODE/cgroup.procs"
    return
  fi
  # Children of the caller's cgroups, so the caller's limits still bind the node.
  for controller in $V1_CONTROLLERS; do
    own=$(sed -nE "s/^[0-9]+:(name=|[^:]*,)?$controller(,[^:]*)?:(.*)/\3/p" /proc/self/cgroup)
    dir=/sys/fs/cgroup/$controller${own%/}/$NODE
    echo "$dir" >>"$NODE_STATE/cgroups"
    cgroup_v1_join "$dir"
  done
}

# Inside the namespace: moves the node's own programs from its root to the cgroup `node`, as systemd
# keeps them in system.slice. On v2 the kubelet needs an empty root. On v1 each thread in the root
# would weigh as much as a whole core's pods, so a busy control plane would starve every pod.
cgroups_delegate() {
  local dir
  if ! cgroup_v2; then
    while read -r dir; do cgroup_v1_join "$dir/node"; done <"$NODE_STATE/cgroups"
    return
  fi
  echo $BASHPID >"/sys/fs/cgroup/$NODE/node/cgroup.procs"
  echo "$V2_CONTROLLERS" >"/sys/fs/cgroup/$NODE/cgroup.subtree_control"
}

# Replaces /sys with the view from the node's namespaces.
cgroups_mount() {
  local controller options
  if cgroup_v2; then
    mount -t sysfs sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in $V1_CONTROLLERS; do
    # Controllers that the host mounts together, such as cpu,cpuacct, can't be mounted apart.
    options=$(sed -nE "s/^[0-9]+:((name=|[^:]*,)?$controller(,[^:]*)?):.*/\1/p" /proc/self/cgroup)
    [ "$controller" != systemd ] || options=none,$options
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/$controller"
  done
}

cgroups_remove() {
  local dir
  [ -e "$NODE_STATE/cgroups" ] || return 0
  while read -r dir; do
    [ ! -d "$dir" ] || until_ok 10 find "$dir" -depth -type d -exec rmdir {} +
  done <"$NODE_STATE/cgroups"
}

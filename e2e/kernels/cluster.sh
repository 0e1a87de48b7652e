# shellcheck shell=dash
# In the guest: runs the demo on the machine's own files, with writes kept in memory.
set -eu
repository=$(cat /repository)
for module in virtio_pci 9pnet_virtio 9p overlay; do modprobe $module; done
mkdir /machine /changes /root.new
mount -t 9p -o ro,trans=virtio,msize=524288,cache=loose machine /machine
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/machine,upperdir=/changes/upper,workdir=/changes/work overlay /root.new

cd /root.new
for dir in proc sys dev; do mount --bind /$dir $dir; done
mkdir -p dev/pts dev/shm
mount -t devpts devpts dev/pts
mount -t cgroup2 cgroup2 sys/fs/cgroup
# containerd's own overlays can't lie on another.
for dir in run var/tmp dev/shm; do mount -t tmpfs tmpfs $dir; done
mkdir -p var/tmp/lull-tools usr/lib/modules
mount --bind /machine/var/tmp/lull-tools var/tmp/lull-tools
modules=/machine$repository/target/kernels/$(chroot . /usr/bin/dpkg --print-architecture)/lib/modules
mount --bind "$modules" usr/lib/modules
mount --bind "$modules" /lib/modules

# runc can't pivot out of a chroot, so the new root must be the real one of a mount namespace.
exec unshare -m sh -c 'mount --move . / && exec chroot . "$@"' sh /usr/bin/env -i PATH=/usr/sbin:/usr/bin HOME=/root \
  LULL_CLUSTER=cgroup2 LULL_DRIVER=native LULL_PATIENCE=10 "$repository/e2e/cluster/cluster" with "$repository/e2e/scripts/demo" _local

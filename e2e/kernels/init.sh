#!/bin/busybox sh
# shellcheck shell=dash
# PID 1 of the guest. It runs /test, and says on the console whether that passed.
/bin/busybox mkdir -p /dev /etc /proc /sbin /sys /tmp
/bin/busybox --install -s /bin
ln -s /bin/busybox /sbin/modprobe
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
chmod 1777 /tmp
ip link set lo up
echo
uname -srvm
sh /test && echo PASSED
poweroff -f

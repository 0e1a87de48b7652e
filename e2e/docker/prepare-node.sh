#!/usr/bin/env bash
# Runs in the stand-in for kind's node, before its kubelet.
set -euo pipefail

# The kubelet insists on writing these machine-wide settings, so it gets private files instead.
for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  cat /proc/sys/$key >"/run/${key##*/}"
  mount --bind "/run/${key##*/}" /proc/sys/$key
done
ctr -n k8s.io images import /kind/images.tar

# shellcheck shell=bash
# Debian's Docker engine, in namespaces of its own. Everything that it has started ends with them.

bootstrap() { # FOLDER PACKAGES
  rm -rf "$1"
  mkdir -p "$1"
  # shellcheck disable=SC2016
  e2e/cluster/cluster tool sh -c 'DEBOOTSTRAP_DIR=$LULL_EXTRAS/usr/share/debootstrap "$LULL_EXTRAS/usr/sbin/debootstrap" "$@"' sh \
    --variant=minbase --include="$2" bookworm "$1" \
    "$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)" >/dev/null
}

with_engine() { # CMD...: it is to call start_engine
  local state status=0
  state=$(mktemp -d /var/tmp/lull-docker.XXXXXX)
  ENGINE_STATE=$state e2e/cluster/cluster tool unshare --net --mount --pid --fork --kill-child --mount-proc tini -- "$@" || status=$?
  rm -rf "$state"
  return $status
}

start_engine() {
  export PATH=$LULL_EXTRAS/usr/bin:$LULL_EXTRAS/usr/sbin:$PATH DOCKER_HOST=unix://$ENGINE_STATE/socket TMPDIR=$ENGINE_STATE
  ip link set lo up
  mount -t tmpfs tmpfs /run
  echo '{}' >"$ENGINE_STATE/settings.json"
  dockerd --host "$DOCKER_HOST" --config-file "$ENGINE_STATE/settings.json" --data-root "$ENGINE_STATE/data" \
    --add-runtime "lesser=$PWD/e2e/docker/lesser-runc.sh" --default-runtime lesser --oom-score-adjust 0 &>"$ENGINE_STATE/log" &
  timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 1; done' || {
    cat "$ENGINE_STATE/log"
    return 1
  }
}

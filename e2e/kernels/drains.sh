# shellcheck shell=dash
# In the guest: stops a server that exits at once on SIGTERM, bare and under an agent that has no privileges.
set -eu
echo 'nobody:x:65534:65534::/:/bin/sh' >/etc/passwd
cat >/policy.yaml <<END
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata: {name: default}
spec: {shutdown: {maxWait: 60s, timeout: 60s}}
END
AGENT="lull-agent run --policy /policy.yaml --"
URL=http://127.0.0.1:8080/work

seconds() { cut -d. -f1 /proc/uptime; }

# Each kind of traffic sets `load`, and `lag`: the seconds that the load goes on after the signal,
# as a late balancer's does.
short() {
  lull-agent load --rate=20 --seconds=120 "$URL?ms=0" >/tmp/tally &
  load=$! lag=9
}

slow() {
  lull-agent load --rate=2 --seconds=120 --keep-alive "$URL?ms=10000" >/tmp/tally &
  load=$! lag=0
  # The generator's first request is a trial, which is not counted.
  sleep 15
}

idle() {
  for _ in $(seq 10); do
    { printf 'GET /work?ms=0 HTTP/1.1\r\nHost: app\r\n\r\n' && sleep 100; } | nc 127.0.0.1 8080 >/dev/null &
  done
  short
  lag=0
}

stop_under() { # TRAFFIC WRAPPER: sets `failed`, and `took` in seconds
  su nobody -c "exec $2 lull-fixture serve --port=8080" 2>/tmp/log &
  server=$!
  until netstat -ltn | grep -q :8080; do sleep 1; done
  $1
  sleep 10
  open=$(netstat -tn | grep -c ':8080 .*:.*ESTABLISHED') || true
  signalled=$(seconds)
  { sleep "$lag" && kill "$load"; } &
  [ "$lag" != 0 ] || wait $!
  kill $server
  wait $server || true
  took=$(($(seconds) - signalled))
  wait "$load"
  failed=$(tail -1 /tmp/tally | sed 's/.*"failed":\([0-9]*\).*/\1/')
  echo "$1, ${2:+under the agent, }with $open connections open: gone after $took s, $(tail -1 /tmp/tally)"
}

expect() { # TEST...
  [ "$@" ] || {
    echo "FAILED: $*"
    cat /tmp/log
    exit 1
  }
}

for traffic in short slow; do
  stop_under $traffic ""
  expect "$failed" -gt 0
done
for traffic in short slow idle; do
  stop_under $traffic "$AGENT"
  expect "$failed" = 0
  # An agent that can't read the kernel waits out the limits, which loses nothing either.
  expect "$took" -lt 30
done
expect "$open" -ge 10

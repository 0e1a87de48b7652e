#!/usr/bin/env bash
# runc, for containers that do without CAP_SYS_RESOURCE. Docker 20.10 gives a privileged container every capability
# that it knows of, and can't start one on a machine that lacks any.
set -euo pipefail

previous=
for argument; do
  case $previous in
    --bundle) sed -i 's/"CAP_SYS_RESOURCE",//g' "$argument/config.json" ;;
    --process) sed -i 's/"CAP_SYS_RESOURCE",//g' "$argument" ;;
  esac
  previous=$argument
done
exec runc "$@"

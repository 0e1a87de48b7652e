#!/bin/sh
starts=0
while read -r _; do starts=$((starts + 1)); done </dev/shm/started
echo "pre-stop ran after $starts post-start" >/dev/termination-log

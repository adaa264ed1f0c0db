#!/bin/bash
# Ending the lab's process 1 ends every process in it, and its namespaces and mounts go with them.
set -u
. "$(dirname "$0")/settings.sh"

node=$(cat "$LAB/node.pid" 2>/dev/null)
# The number may have been reused since it was written.
if [ -n "$node" ] && grep -qs '^0::.*/parsearch-lab' "/proc/$node/cgroup"; then kill -KILL "$node"; fi
for _ in $(seq 300); do
    grep -qs 'populated 1' "$CGROUP/cgroup.events" || break
    sleep 0.1
done
if [ -d "$CGROUP" ]; then find "$CGROUP" -depth -type d -exec rmdir {} + || fail "The lab did not stop."; fi
rm -rf "$LAB/node.pid" "$STATE/lib"
echo "The lab is down"

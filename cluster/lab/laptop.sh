#!/bin/bash
# Run a command as a user's laptop would: with the API server in reach, but no cluster DNS and a clean environment.
set -euo pipefail
. "$(dirname "$0")/settings.sh"

[ -e "$LAB/node.pid" ] || fail "The lab is down. Start it with $SCRIPTS/up.sh"
exec env -i PATH="$LAB_PATH" HOME="$LAB/home" USER=root LANG=C.UTF-8 KUBECONFIG="$STATE/config/kubeconfig" \
    nsenter --net --target "$(cat "$LAB/node.pid")" unshare --mount \
    sh -c 'mount --bind "$0" /etc/resolv.conf && exec "$@"' "$STATE/resolv.conf" "$@"

#!/bin/bash
# Start a one-node Kubernetes in upstream's rootless mode. The lab's root is an unprivileged user of the machine, so
# the kernel forbids machine-wide changes. It has its own user, mount, network, PID, IPC, UTS and cgroup namespaces,
# and no route out.
set -euo pipefail
. "$(dirname "$0")/settings.sh"

refuse_if_up
rm -rf "$STATE"
mkdir -p "$STATE"/{keys,logs,lib,config}

cd "$STATE/keys"
new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }
new_certificate() {
    new_key "$1"
    openssl req -new -key "$1.key" -subj "$2" | openssl x509 -req -CA authority.crt -CAkey authority.key -days 2 \
        -extfile <(echo "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes.default.svc") \
        -out "$1.crt" 2>/dev/null
}
new_key authority
openssl req -x509 -new -key authority.key -subj /CN=lab -days 2 -out authority.crt
new_key accounts
openssl ec -in accounts.key -pubout -out accounts.pub 2>/dev/null
new_certificate server /CN=server
new_certificate admin /O=system:masters/CN=admin

for template in "$SCRIPTS"/config/*; do
    sed "s|@LAB@|$LAB|g; s|@STATE@|$STATE|g; s|@NODE_IP@|$NODE_IP|g" "$template" >"$STATE/config/${template##*/}"
done
echo "nameserver 127.0.0.1" >"$STATE/resolv.conf"
printf '127.0.0.1 localhost\n%s lab\n' "$NODE_IP" >"$STATE/hosts"
# The lab's root may be unable to read the checkout.
cp "$SCRIPTS"/{node,settings}.sh "$STATE"
chown -R $FIRST_UID:$FIRST_UID "$STATE"

mkdir "$CGROUP"
chown $FIRST_UID:$FIRST_UID "$CGROUP" "$CGROUP"/cgroup.{procs,subtree_control,threads}

# A user namespace needs a process to hold it while its identities are mapped.
unshare --user sleep 20 &
holder=$!
until [ "$(readlink /proc/$holder/ns/user)" != "$(readlink /proc/self/ns/user)" ]; do sleep 0.05; done
echo "0 $FIRST_UID 65536" >/proc/$holder/uid_map
echo "0 $FIRST_UID 65536" >/proc/$holder/gid_map

(
    echo $BASHPID >"$CGROUP/cgroup.procs"
    exec env -i PARSEARCH_LAB="$LAB" PATH="$LAB_PATH" LD_LIBRARY_PATH="$LAB_LIBRARIES" HOME="$STATE" \
        setsid nsenter --user --target $holder \
        unshare --mount --net --pid --ipc --uts --cgroup --fork --kill-child --mount-proc bash "$STATE/node.sh"
) </dev/null &>"$STATE/logs/node.log" &
parent=$!
until node=$(pgrep --parent $parent); do
    kill -0 $parent || fail "The lab's namespaces could not be made: $(cat "$STATE/logs/node.log")"
    sleep 0.05
done
echo "$node" >"$LAB/node.pid"
kill $holder

until [ -e "$STATE/ready" ]; do
    kill -0 "$node" && ((SECONDS < 300)) || fail "The lab did not start: $(tail "$STATE/logs/node.log")"
    sleep 0.5
done
echo "The lab is ready after $SECONDS s"

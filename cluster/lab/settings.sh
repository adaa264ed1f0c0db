# Shared by every script of the lab.
SCRIPTS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# Downloads, images and state. The lab's own root is an unprivileged user, who must be able to read this folder.
LAB=${PARSEARCH_LAB:-/tmp/parsearch-lab}
STATE=$LAB/state
FIRST_UID=100000
NODE_IP=10.99.0.1
CGROUP=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/parsearch-lab
LAB_PATH=$LAB/kubernetes/bin:$LAB/debian/usr/bin:$LAB/debian/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
LAB_LIBRARIES=$LAB/debian/usr/lib/$(uname -m)-linux-gnu

fail() { echo "$*" >&2; exit 1; }
refuse_if_up() { [ ! -e "$CGROUP" ] || fail "The lab is already up. Stop it with $SCRIPTS/down.sh"; }

[ "$(id -u)" = 0 ] || fail "The lab needs root to map its user namespace. Or name a cluster: make test-kubernetes CONTEXT=NAME"

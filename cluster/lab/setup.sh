#!/bin/bash
# Download what the lab needs into its folder, once. Nothing is installed on the machine.
set -euo pipefail
. "$(dirname "$0")/settings.sh"
PYTHON=${PYTHON:-python3}

mkdir -p "$LAB"
# Root runs programs from this folder, so it must not be one that another user prepared.
[ -O "$LAB" ] && [ ! -L "$LAB" ] || fail "$LAB belongs to another user. Set PARSEARCH_LAB to a new folder."
mkdir -p "$LAB"/{home,images}

if [ ! -x "$LAB/kubernetes/bin/kubelet" ]; then
    command -v micromamba >/dev/null || fail "The lab takes Kubernetes from conda-forge: install micromamba."
    MAMBA_ROOT_PREFIX=$LAB/mamba micromamba create --yes --quiet --prefix "$LAB/kubernetes" --channel conda-forge \
        kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34 kubernetes-helm=4.2.0 \
        etcd=3.4.16 runc=1.4.1 coredns=1.8.4
fi

if [ ! -x "$LAB/debian/usr/sbin/debootstrap" ]; then
    mkdir -p "$LAB"/apt/{lists/partial,cache/archives/partial,packages}
    apt=(apt-get -qq -o "Dir::State::Lists=$LAB/apt/lists" -o "Dir::Cache=$LAB/apt/cache")
    "${apt[@]}" update
    (cd "$LAB/apt/packages" && "${apt[@]}" download containerd buildah containernetworking-plugins \
        golang-github-containers-common nftables iptables libnftables1 libnftnl11 libsubid4 libip6tc2 \
        libnfnetlink0 libnetfilter-conntrack3 libgpgme11 debootstrap)
    for package in "$LAB"/apt/packages/*.deb; do dpkg --extract "$package" "$LAB/debian"; done
fi

if [ ! -d "$LAB/base" ]; then
    rm -rf "$LAB/base.partial"
    DEBOOTSTRAP_DIR=$LAB/debian/usr/share/debootstrap unshare --mount "$LAB/debian/usr/sbin/debootstrap" \
        --variant=minbase --include=python3,python3-venv bookworm "$LAB/base.partial" >"$LAB/debootstrap.log"
    mv "$LAB/base.partial" "$LAB/base"
fi

# Images are built offline, from wheels of the versions that the tests' own Python has.
"$PYTHON" - "$SCRIPTS/../../pyproject.toml" >"$LAB/wanted.txt" <<'PYTHON'
import pathlib, sys, tomllib
project = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())
print(*project["project"]["dependencies"], *project["build-system"]["requires"], "dask-kubernetes", sep="\n")
PYTHON
if ! cmp --silent "$LAB/wanted.txt" "$LAB/wheels/wanted.txt"; then
    "$PYTHON" -m pip list --format freeze --exclude-editable >"$LAB/versions.txt"
    "$PYTHON" -m pip download --quiet --dest "$LAB/wheels" --constraint "$LAB/versions.txt" --requirement "$LAB/wanted.txt"
    cp "$LAB/wanted.txt" "$LAB/wheels/"
fi

#!/bin/bash
# Build the lab's images, ours from cluster/Dockerfile, in private mount and network namespaces.
set -euo pipefail
. "$(dirname "$0")/settings.sh"

if [ "${1:-}" != --confined ]; then
    exec env -i PARSEARCH_LAB="$LAB" PATH="$LAB_PATH" LD_LIBRARY_PATH="$LAB_LIBRARIES" HOME="$LAB/home" \
        nice unshare --mount --net "$SCRIPTS/build.sh" --confined
fi
for folder in /run /var/lib /var/tmp /var/cache; do mount -t tmpfs tmpfs $folder; done
# buildah starts itself again without LD_LIBRARY_PATH, and its libraries are unpacked, not installed.
system_libraries=${LAB_LIBRARIES#"$LAB/debian"}
mount -t overlay overlay -o "lowerdir=$LAB_LIBRARIES:$system_libraries" "$system_libraries"

policy=(--signature-policy "$SCRIPTS/config/policy.json")
store() { buildah --root "$LAB/storage" --runroot /run/storage --storage-driver overlay "$@"; }

build() {
    local name=$1 image=localhost/$1:lab archive=$LAB/images/$1.tar identifier
    shift
    identifier=$(store build "${policy[@]}" --quiet --layers --isolation chroot --pull-never \
        --volume "$LAB/wheels:/wheels:ro" --tag "$image" "$@" | tail -n 1)
    if [ "$identifier" != "$(cat "$archive.id" 2>/dev/null)" ]; then
        rm -f "$archive" "$archive.id"
        store push "${policy[@]}" --quiet "$image" "docker-archive:$archive:$image"
        chmod 644 "$archive"
        echo "$identifier" >"$archive.id"
    fi
    echo "Built $image after $SECONDS s"
}

if ! store inspect --type image localhost/base:lab &>/dev/null; then
    rm -rf "$LAB"/base/{var/cache/apt/archives/*.deb,var/lib/apt/lists/*,usr/share/{doc,man,locale}}
    chroot "$LAB/base" /usr/bin/python3 -m venv /opt/python
    container=$(store from "${policy[@]}" scratch)
    store copy --quiet "$container" "$LAB/base" /
    store config --env PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin --env PIP_NO_INDEX=1 \
        --env PIP_FIND_LINKS=/wheels "$container"
    store commit "${policy[@]}" --quiet --rm "$container" localhost/base:lab >/dev/null
fi

mkdir -p "$LAB/pause"
gcc -static -Os -o "$LAB/pause/pause" "$SCRIPTS/images/pause.c"
build pause --file "$SCRIPTS/images/pause.Dockerfile" "$LAB/pause"
build operator --file "$SCRIPTS/images/operator.Dockerfile" "$SCRIPTS/images"
build parsearch --file "$SCRIPTS/../Dockerfile" --build-arg BASE=localhost/base:lab "$SCRIPTS/../.."

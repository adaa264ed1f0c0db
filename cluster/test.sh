#!/bin/bash
# Run tests/executors/kubernetes/on_pods.py: in the lab, or in the cluster of CONTEXT. Arguments go to pytest.
set -euo pipefail
PYTHON=$(realpath --no-symlinks "$(command -v "${PYTHON:-python3}")")
export PYTHON
cd "$(dirname "$0")/.."
pytest=("$PYTHON" -m pytest tests/executors/kubernetes/on_pods.py --verbose --durations=0 -p no:cacheprovider "$@")

if [ -z "${CONTEXT:-}" ]; then
    cluster/lab/setup.sh
    cluster/lab/build.sh
    # Set only once it is known that no other run has the lab up.
    (. cluster/lab/settings.sh && refuse_if_up)
    trap cluster/lab/down.sh EXIT
    cluster/lab/up.sh
    cluster/lab/operator.sh
    cluster/lab/laptop.sh env PARSEARCH_TEST_CONTEXT=lab PARSEARCH_TEST_IMAGE=localhost/parsearch:lab "${pytest[@]}"
    exit
fi

if [ -z "${IMAGE:-}" ]; then
    if [[ $CONTEXT != kind-* ]]; then
        echo "Build cluster/Dockerfile, push it where the nodes of $CONTEXT can pull it, and name it with IMAGE=" >&2
        exit 2
    fi
    IMAGE=parsearch:test
    docker build --file cluster/Dockerfile --tag $IMAGE \
        --build-arg BASE="python:$("$PYTHON" -c 'import platform; print(platform.python_version())')-slim" \
        --build-arg PACKAGES="$("$PYTHON" cluster/pins.py)" .
    kind load docker-image $IMAGE --name "${CONTEXT#kind-}"
fi
PARSEARCH_TEST_CONTEXT=$CONTEXT PARSEARCH_TEST_IMAGE=$IMAGE "${pytest[@]}"

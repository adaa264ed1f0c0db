#!/bin/bash
# Install the Dask operator from the chart in its wheel. It runs as a pod, under the chart's own RBAC.
set -euo pipefail
. "$(dirname "$0")/settings.sh"

package=$("${PYTHON:-python3}" -c 'import importlib.util as u; print(*u.find_spec("dask_kubernetes").submodule_search_locations)')
"$SCRIPTS/laptop.sh" helm install dask-operator "$package/operator/deployment/helm/dask-kubernetes-operator" \
    --namespace dask-operator --create-namespace \
    --set image.name=localhost/operator,image.tag=lab,image.pullPolicy=Never &>"$STATE/logs/helm.log" ||
    fail "The operator could not be installed: $(cat "$STATE/logs/helm.log")"
"$SCRIPTS/laptop.sh" kubectl --namespace dask-operator rollout status deployment --timeout=120s

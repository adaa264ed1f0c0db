"""Write the manifests from the definitions that ``kubernetes_cluster`` uses: ``make manifests``."""

from pathlib import Path

import yaml

from parsearch.executors.kubernetes import resources
from parsearch.executors.kubernetes.pods import RUNS_FOLDER, files_pod
from parsearch.executors.kubernetes.settings import ClusterSettings

CLAIM = "parsearch-runs"
HEADER = "# Written by `make manifests`. Make your changes in kustomization.yaml.\n"


class PlainDumper(yaml.SafeDumper):
    """Repeats shared values, since a Kustomize patch would change every alias of an anchor."""

    def ignore_aliases(self, data):
        return True


def manifests():
    """Map the path of each written file, relative to this folder, to its text."""
    standing = ClusterSettings(name="parsearch", image="parsearch", tls_secret="parsearch-tls")
    job = ClusterSettings(name="parsearch-job", image="parsearch", tls_secret="parsearch-tls")
    objects = {
        "namespace/role.yaml": {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": {"name": "parsearch-user"},
            "rules": [
                {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": list(kind.verbs)}
                for kind in resources.NEEDED_KINDS
            ],
        },
        "standing/cluster.yaml": resources.dask_cluster(standing),
        "job/job.yaml": resources.dask_job(
            job, ["--example", "digits", "--out", f"{RUNS_FOLDER}/digits"], CLAIM
        ),
        "files/pod.yaml": resources.POD.describe("parsearch-files", spec=files_pod(job, CLAIM)),
    }
    for folder, settings in {"standing": standing, "job": job}.items():
        objects[f"{folder}/autoscaler.yaml"] = resources.autoscaler(settings)
        objects[f"{folder}/network-policy.yaml"] = resources.network_policy(settings)
    return {
        path: HEADER + yaml.dump(manifest, Dumper=PlainDumper, sort_keys=False, width=120)
        for path, manifest in objects.items()
    }


if __name__ == "__main__":
    for path, text in manifests().items():
        (Path(__file__).parent / path).write_text(text)

"""An administrator's view of the cluster under test."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

CLUSTER = Path(__file__).parents[3] / "cluster"
# Small requests, so that several pods fit on a node with two cores.
SMALL = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


class Kubectl:
    def __init__(self, context, namespace, image, scratch):
        self.namespace, self.image, self.scratch = namespace, image, scratch
        self._command = ["kubectl", "--context", context, "--namespace", namespace]
        self._environment = dict(os.environ)

    def __call__(self, *arguments):
        command = [*self._command, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=self._environment, timeout=240)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def forward(self, name, port):
        command = [*self._command, "port-forward", name, f":{port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=self._environment) as tunnel:
            try:
                yield re.search(r":(\d+) ->", tunnel.stdout.readline())[1]
            finally:
                tunnel.terminate()

    def names(self, kinds, selector=""):
        return self("get", kinds, "--selector", selector, "--output=name").split()

    def field(self, name, path):
        return self("get", name, f"--output=jsonpath={{{path}}}")

    def overlay(self, folder, kind=None, changes=None):
        """A copy of one of our Kustomize folders, edited as a user would edit it."""
        copy = shutil.copytree(CLUSTER / folder, self.scratch / folder, dirs_exist_ok=True)
        kustomization = yaml.safe_load((copy / "kustomization.yaml").read_text())
        kustomization |= {
            "namespace": self.namespace,
            "images": [{"name": "parsearch", "newName": self.image}],
        }
        if kind:
            patch = [{"op": "replace", "path": path, "value": value} for path, value in changes.items()]
            kustomization["patches"].append({"target": {"kind": kind}, "patch": json.dumps(patch)})
        (copy / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        return copy

    def kubeconfig_of(self, account):
        """A kubeconfig file with only the permissions of one of the namespace's service accounts."""
        config = json.loads(self("config", "view", "--minify", "--flatten", "--output=json"))
        config["users"][0]["user"] = {"token": self("create", "token", account).strip()}
        config["contexts"][0]["context"]["namespace"] = self.namespace
        path = self.scratch / f"{account}.kubeconfig"
        path.write_text(json.dumps(config))
        return str(path)

"""Searches on real pods. Run by `make test-kubernetes`: its name keeps this file out of a plain pytest."""

import json
import os
import ssl
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import dask.dataframe as dd
import pytest
from distributed import Client, Security

from parsearch import KubernetesError, kubernetes_cluster, read_journal, read_on_workers
from parsearch.cli.folder import JOURNAL
from tests.executors.kubernetes.kubectl import SMALL, Kubectl
from tests.executors.kubernetes.searches import (
    X,
    assert_local_scores,
    slow_search,
    wait_until,
    workers_used,
    y,
)

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.filterwarnings("ignore::distributed.versions.VersionMismatchWarning"),
]

PARSEARCH = [sys.executable, "-c", "from parsearch.cli import main; main()"]
WORKERS = "dask.org/component=worker"
EVERYTHING = (
    "daskclusters,daskworkergroups,daskautoscalers,jobs,deployments,pods,services,secrets,networkpolicies"
)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """A namespace of our own. Clusters are made in it with no more than the manifests' Role."""
    context, image = os.environ["PARSEARCH_TEST_CONTEXT"], os.environ["PARSEARCH_TEST_IMAGE"]
    scratch = tmp_path_factory.mktemp("kubernetes")
    kubectl = Kubectl(context, f"parsearch-test-{uuid.uuid4().hex[:6]}", image, scratch)
    try:
        kubectl("apply", "--kustomize", kubectl.overlay("namespace"))
        certificate, key = scratch / "tls.crt", scratch / "tls.key"
        openssl = ["openssl", "req", "-x509", "-newkey", "rsa:3072", "-nodes", "-subj", "/CN=parsearch"]
        subprocess.run([*openssl, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        kubectl("create", "secret", "tls", "parsearch-tls", "--cert", certificate, "--key", key)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", kubectl.kubeconfig_of("parsearch-user"))
            yield kubectl
    finally:
        kubectl("delete", "namespace", kubectl.namespace, "--ignore-not-found")


def wait_until_empty(kubectl, seconds=60):
    wait_until(lambda: kubectl.names(EVERYTHING) == ["secret/parsearch-tls"], seconds)


@contextmanager
def small_cluster(kubectl, **keywords):
    try:
        with kubernetes_cluster(
            **{"image": kubectl.image, "cpu": 0.1, "memory": "1Gi", **keywords}
        ) as client:
            yield client
    finally:
        wait_until_empty(kubectl)


class TestFromOutside:
    @pytest.fixture(scope="class")
    @classmethod
    def client(cls, kubectl):
        # The lease is shorter than these tests, so they also show that it is renewed.
        with small_cluster(kubectl, workers=2, lease=30) as client:
            client.wait_for_workers(2, timeout=120)
            yield client

    def test_a_search_gives_the_local_scores(self, client):
        search = slow_search(0.3, 8).fit(X, y)
        assert_local_scores(search)
        assert workers_used(search) == set(client.nthreads())
        assert search.history_.to_frame()["worker"].nunique() == 4

    def test_workers_read_a_file_that_the_caller_lacks(self, client):
        path = f"/tmp/{uuid.uuid4().hex}.parquet"
        client.run(X.assign(kind=y).to_parquet, path)
        assert not os.path.exists(path)
        assert_local_scores(slow_search(0, 3).fit(*read_on_workers(path, "kind")))

    def test_a_dask_frame(self, client):
        assert_local_scores(slow_search(0, 3).fit(dd.from_pandas(X, npartitions=3).persist(), y))

    def test_a_client_without_credentials_is_refused(self, client):
        address = client.scheduler.address
        trusting = ssl.create_default_context(cadata=client.security.tls_ca_file)
        trusting.check_hostname = False

        class NoCertificate(Security):
            def get_connection_args(self, role):
                return {"ssl_context": trusting}

        other = Security.temporary()
        other.tls_ca_file = client.security.tls_ca_file
        attempts = [
            (address.replace("tls:", "tcp:"), Security()),
            (address, NoCertificate()),
            (address, other),
        ]
        for target, security in attempts:
            with pytest.raises(OSError):
                Client(target, security=security, timeout=3, set_as_default=False)
        with Client(address, security=client.security, set_as_default=False) as admitted:
            assert admitted.submit(sum, [1, 2]).result() == 3

    def test_scores_survive_a_deleted_worker_pod(self, client, kubectl):
        before, results = set(client.nthreads()), []

        def delete_a_pod(result):
            results.append(result)
            if len(results) == 8:
                kubectl("delete", kubectl.names("pods", WORKERS)[0], "--grace-period=0", "--force")

        search = slow_search(1, 16, on_result=delete_a_pod).fit(X, y)
        assert_local_scores(search)
        assert len(results) == 80
        assert len(before - set(client.nthreads())) == 1
        assert len(workers_used(search) - before) == 1, "The replacement took no part in the search"


def test_the_cluster_grows_under_a_search_and_shrinks_afterwards(kubectl):
    with small_cluster(kubectl, workers=(1, 3)) as client:
        assert len(client.nthreads()) == 1
        search = slow_search(1, 30).fit(X, y)
        assert_local_scores(search)
        assert len(workers_used(search)) == 3
        wait_until(lambda: len(kubectl.names("pods", WORKERS)) == len(client.nthreads()) == 1, 120)


def test_the_cluster_of_a_killed_caller_is_removed(kubectl):
    script = (
        "import os, sys, parsearch\n"
        "with parsearch.kubernetes_cluster(sys.argv[1], cpu=0.1, memory='1Gi', lease=10):\n"
        "    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, kubectl.image]).returncode == -9
    assert kubectl.names("pods", WORKERS)
    wait_until_empty(kubectl, 120)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"image": "registry.invalid/parsearch:1"}, "'registry.invalid/parsearch:1' cannot be pulled"),
        ({"env": {"PYTHONHOME": "/absent"}}, r"(?s)stopped.*cluster/Dockerfile.*No module named"),
        ({"secrets": ["absent"]}, 'secret "absent" not found'),
        ({"memory": "100Ti", "timeout": 15}, "not ready within the timeout.*Insufficient memory"),
    ],
    ids=["bad-image", "crash", "missing-secret", "too-large"],
)
def test_a_failed_start_names_its_cause(kubectl, keywords, message):
    began = time.monotonic()
    with pytest.raises(KubernetesError, match=message), small_cluster(kubectl, **keywords):
        pass
    assert time.monotonic() - began < 200, "The error waited for the timeout"


def test_a_missing_permission_is_named(kubectl, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubectl.kubeconfig_of("default"))
    with pytest.raises(KubernetesError, match=r"lacks .* create daskclusters"), small_cluster(kubectl):
        pass


def ran_on_pods(folder):
    return read_journal(folder / JOURNAL)["worker"].str.startswith("tls://").all()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_command_runs_on_a_cluster_of_its_own(kubectl, tmp_path):
    run = [*PARSEARCH, "run", "--example=wine", "--model=forest", "--n-iter=3", "--out"]
    options = ["--kubernetes", kubectl.image, "--workers=1", "--worker-threads=1", "--worker-memory=1Gi"]
    subprocess.run([*run, tmp_path / "remote", *options], check=True)
    subprocess.run([*run, tmp_path / "local"], check=True)
    for figure in ("cv_score", "best_params"):
        assert summary(tmp_path / "remote")[figure] == summary(tmp_path / "local")[figure]
    assert ran_on_pods(tmp_path / "remote")
    wait_until_empty(kubectl)


def test_a_standing_cluster_passes_the_doctor(kubectl):
    folder = kubectl.overlay("standing", "DaskCluster", {"/spec/worker/spec/containers/0/resources": SMALL})
    files = {"CA_FILE": "tls.crt", "CLIENT__CERT": "tls.crt", "CLIENT__KEY": "tls.key"}
    env = {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(kubectl.scratch / file) for name, file in files.items()
    }
    kubectl("apply", "--kustomize", folder)
    try:
        wait_until(lambda: "deployment.apps/parsearch-scheduler" in kubectl.names("deployments"), 60)
        kubectl("rollout", "status", "deployment/parsearch-scheduler")
        with kubectl.forward("service/parsearch-scheduler", 8786) as port:
            env["DASK_SCHEDULER_ADDRESS"] = f"tls://127.0.0.1:{port}"
            doctor = [*PARSEARCH, "doctor", "--timeout=120", "--json"]
            findings = json.loads(subprocess.check_output(doctor, env=os.environ | env))
        assert [finding["status"] for finding in findings] == ["ok"] * 5, findings
        assert "with TLS" in findings[0]["detail"]
    finally:
        kubectl("delete", "--kustomize", folder, "--ignore-not-found")
        wait_until_empty(kubectl)


class TestJob:
    RUNNER = "pod/parsearch-job-runner"

    @pytest.fixture(autouse=True)
    def cleaned_up(self, kubectl):
        yield
        kubectl("delete", "daskjobs,daskautoscalers,networkpolicies", "--all")
        wait_until_empty(kubectl)

    def apply(self, kubectl, *arguments):
        changes = {
            "/spec/job/spec/containers/0/args": arguments,
            "/spec/cluster/spec/worker/spec/containers/0/resources": SMALL,
        }
        kubectl("delete", "daskjob", "parsearch-job", "--ignore-not-found", "--cascade=foreground")
        kubectl("apply", "--kustomize", kubectl.overlay("job", "DaskJob", changes))

    def outcome(self, kubectl):
        def ended():
            status = kubectl.field("daskjob/parsearch-job", ".status.jobStatus")
            return status in ("Successful", "Failed") and status

        return wait_until(ended, 400)

    def copy(self, kubectl, source, destination):
        folder = kubectl.overlay("files")
        kubectl("apply", "--kustomize", folder)
        try:
            kubectl("wait", "--for=condition=Ready", "pod/parsearch-files", "--timeout=200s")
            kubectl("cp", source, destination)
        finally:
            kubectl("delete", "--kustomize", folder)

    def test_it_finishes_and_leaves_its_report(self, kubectl, tmp_path):
        X.assign(kind=y).to_csv(tmp_path / "wine.csv", index=False)
        self.copy(kubectl, tmp_path / "wine.csv", "parsearch-files:/runs/")
        self.apply(kubectl, "/runs/wine.csv", "--target=kind", "--n-iter=6", "--out=/runs/wine")
        assert self.outcome(kubectl) == "Successful", kubectl("logs", self.RUNNER, "--all-containers")
        wait_until(lambda: not kubectl.names("pods", WORKERS), 60)
        self.copy(kubectl, "parsearch-files:/runs/wine", tmp_path / "wine")
        assert (tmp_path / "wine" / "report.html").read_text().rstrip().endswith("</html>")
        assert ran_on_pods(tmp_path / "wine")

    def test_it_resumes_after_its_runner_was_killed(self, kubectl, tmp_path):
        arguments = ["--example=digits", "--model=forest", "--n-iter=10", "--no-race", "--out=/runs/digits"]
        self.apply(kubectl, *arguments)
        wait_until(lambda: self.RUNNER in kubectl.names("pods"), 60)
        wait_until(lambda: kubectl.field(self.RUNNER, ".status.phase") != "Pending", 200)
        kubectl("exec", self.RUNNER, "--container=runner", "--", "python", "-c", KILL_AFTER_FIRST_RESULTS)
        assert self.outcome(kubectl) == "Failed"

        self.apply(kubectl, *arguments)
        assert self.outcome(kubectl) == "Successful", kubectl("logs", self.RUNNER, "--all-containers")
        self.copy(kubectl, "parsearch-files:/runs/digits", tmp_path / "digits")
        result = summary(tmp_path / "digits")
        assert result["complete"]
        assert 0 < result["work"]["resumed"] < result["work"]["asked"]


# Runs inside the runner's pod. The kill comes later, from another process, since it ends this one too.
KILL_AFTER_FIRST_RESULTS = """
import contextlib, subprocess, time, psutil
from parsearch import read_journal
from parsearch.cli.folder import JOURNAL

def results():
    with contextlib.suppress(OSError, ValueError):
        return len(read_journal(f"/runs/digits/{JOURNAL}"))

while not results():
    time.sleep(0.2)
(runner,) = [process for process in psutil.process_iter() if "--out=/runs/digits" in process.cmdline()]
runner.suspend()
subprocess.Popen(f"exec >/dev/null 2>&1; sleep 1; kill -9 {runner.pid}", shell=True)
"""

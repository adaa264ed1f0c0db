"""What a user is told when a cluster cannot start, against a stand-in for the API server."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from parsearch import KubernetesError, kubernetes_cluster


class ApiServer(BaseHTTPRequestHandler):
    def answer(self):
        server, path = self.server, self.path.partition("?")[0].rstrip("/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        plural, status, reply = path.rpartition("/")[2], 200, {}
        if "dask.org" in path and not server.has_operator:
            status, reply = 404, {"message": "not found"}
        elif plural == "selfsubjectaccessreviews":
            reply = {
                "status": {"allowed": body["spec"]["resourceAttributes"]["resource"] not in server.denied}
            }
        elif self.command == "POST":
            reply = server.created[path] = {**body, "metadata": {**body["metadata"], "uid": plural}}
        elif self.command == "DELETE":
            server.deleted.add(path.split("/")[-2])
        else:
            reply = {"items": [] if server.deleted else server.items.get(plural, [])}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


def use_kubeconfig(port, tmp_path, monkeypatch):
    contexts = [
        {"name": name, "context": {"cluster": "here", "user": "me", "namespace": f"{name}-space"}}
        for name in ("current", "other")
    ]
    config = {
        "current-context": "current",
        "contexts": contexts,
        "clusters": [{"name": "here", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "me", "user": {"token": "made-up"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


@pytest.fixture
def api(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        server.has_operator, server.denied, server.created, server.deleted = True, set(), {}, set()
        server.items = {"daskclusters": [{"status": {"phase": "Pending"}}]}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use_kubeconfig(server.server_port, tmp_path, monkeypatch)
        yield server
        server.shutdown()


def start(image="parsearch:1", **keywords):
    with kubernetes_cluster(image, **keywords):
        pytest.fail("The cluster started")


def scheduler(**status):
    return {"metadata": {"labels": {"dask.org/component": "scheduler"}}, "status": status}


def container(**fields):
    return {"pods": [scheduler(containerStatuses=[{"image": "parsearch:1", **fields}])]}


@pytest.mark.parametrize(
    "keywords",
    [
        *({"workers": workers} for workers in (0, -1, (3, 2), "1-8", 1.5, (1, 2, 3), True, None)),
        *({"memory": memory} for memory in ("4GB", 4, "4")),
        {"image": ""},
        {"threads": 0},
        {"cpu": 3},
        {"secrets": "bucket"},
        {"volumes": {"claim": "/data"}},
        {"lease": 0},
    ],
    ids=str,
)
def test_a_bad_argument_is_named_before_anything_is_made(api, keywords):
    with pytest.raises(ValueError, match=f"^{next(iter(keywords))} "):
        start(**keywords)
    assert not api.created


def test_missing_operator(api):
    api.has_operator = False
    with pytest.raises(KubernetesError, match=r"operator is not installed.*helm install"):
        start()
    assert not api.created


def test_every_missing_permission_is_named(api):
    api.denied = {"secrets", "networkpolicies"}
    with pytest.raises(KubernetesError, match="'current-space': create secrets, create networkpolicies"):
        start()
    assert not api.created


def test_unknown_context(api):
    with pytest.raises(KubernetesError, match="No such context typo"):
        start(context="typo")


def test_unreachable_api_server(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        use_kubeconfig(listener.getsockname()[1], tmp_path, monkeypatch)
        listener.shutdown(socket.SHUT_RDWR)
        with pytest.raises(KubernetesError, match=r"API server at http://127\.0\.0\.1:\d+ cannot be reached"):
            start()


CRASH = {"terminated": {"reason": "Error", "exitCode": 1, "message": "No module named 'parsearch'"}}
NO_ROOM = {"type": "PodScheduled", "status": "False", "message": "Insufficient memory"}
QUOTA = {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}


@pytest.mark.parametrize(
    ("items", "timeout", "message"),
    [
        (container(state={"waiting": {"reason": "ImagePullBackOff"}}), 200, "'parsearch:1' cannot be pulled"),
        (
            container(state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=CRASH),
            200,
            "No module named",
        ),
        ({"deployments": [scheduler(conditions=[QUOTA])]}, 200, "refused the scheduler pod: exceeded quota"),
        ({"pods": [scheduler(conditions=[NO_ROOM])]}, 0, "not ready within the timeout.*Insufficient memory"),
        ({"daskclusters": [{}]}, 0, "operator did not respond"),
    ],
)
def test_a_failed_start_names_its_cause_and_cleans_up(api, items, timeout, message):
    api.items.update(items)
    with pytest.raises(KubernetesError, match=message):
        start(timeout=timeout, context="other")
    assert api.deleted == {"daskclusters", "daskworkergroups", "jobs"}
    assert all("/namespaces/other-space/" in path for path in api.created)
    lease, *owned = api.created.values()
    assert lease["kind"] == "Job"
    assert [manifest["metadata"]["ownerReferences"][0]["uid"] for manifest in owned] == ["jobs"] * 3

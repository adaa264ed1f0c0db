"""The lease that keeps a cluster alive, against a stand-in for the API server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from parsearch.executors.kubernetes.lifecycle import _renewing
from parsearch.executors.kubernetes.namespace import Namespace
from tests.executors.kubernetes.searches import wait_until
from tests.executors.kubernetes.test_startup_errors import use_kubeconfig


class ApiServer(BaseHTTPRequestHandler):
    def do_PATCH(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token == self.server.token:
            self.server.accepted.add(token)
        self.send_response(200 if token == self.server.token else 401)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *arguments):
        pass


def test_renewal_goes_on_after_a_login_has_failed(tmp_path, monkeypatch, caplog):
    version, credential = "client.authentication.k8s.io/v1beta1", tmp_path / "credential"

    def issue(token):
        credential.write_text(json.dumps({"apiVersion": version, "status": {"token": token}}))

    with ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        server.token, server.accepted = "first", set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use_kubeconfig(server.server_port, tmp_path, monkeypatch)
        config = json.loads((tmp_path / "kubeconfig").read_text())
        login = {"apiVersion": version, "command": "cat", "args": [str(credential)]}
        config["users"][0]["user"] = {"exec": login}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        issue("first")
        with Namespace.connect(None, "space") as namespace, _renewing(namespace, "cluster", lease=1):
            wait_until(lambda: "first" in server.accepted, 30)
            credential.unlink()
            server.token = "second"
            wait_until(lambda: "Could not renew" in caplog.text, 30)
            issue("second")
            wait_until(lambda: "second" in server.accepted, 30)
        server.shutdown()

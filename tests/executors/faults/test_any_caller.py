"""Searches from any kind of process or thread, which they leave as they found it."""

import subprocess
import sys
from textwrap import dedent


def output(tmp_path, code):
    script = tmp_path / "script.py"
    script.write_text(dedent(code))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_default_cluster_looks_up_no_route(tmp_path):
    code = """
        import socket
        import distributed.utils

        calls = []

        def refuse(*arguments, **options):
            calls.append(arguments)
            raise OSError("blocked")

        distributed.utils._get_ip = socket.socket.connect = socket.socket.connect_ex = refuse
        from parsearch.executors.dask.local import local_client

        print(local_client().submit(abs, -1).result(), calls)
        try:
            distributed.utils.get_ip("127.0.0.1")
        except OSError:
            print(len(calls))
    """
    assert output(tmp_path, code) == ["1 []", "1"]

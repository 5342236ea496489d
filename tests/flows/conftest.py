import json
import os
import shutil
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path

import pytest
from processes import PROGRAMS, free_port, is_responding, start_process


@pytest.fixture
def start_command(tmp_path):
    """Starts a command in the background. It and its descendants are killed after the test."""
    log_indices = count()
    with ExitStack() as stack:

        def start_command(*command, cwd=tmp_path, user=None, **environment):
            log = tmp_path / f"process-{next(log_indices)}.log"
            return stack.enter_context(start_process(command, cwd, log, environment, user=user))

        yield start_command


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("prefect"), free_port()
    command = ["prefect", "server", "start", "--port", port, "--no-ui", "--no-services"]
    with start_process(command, home, home / "log", {"PREFECT_HOME": str(home)}) as server:
        server.wait_until(lambda: is_responding(f"http://127.0.0.1:{port}/api/health"))
        yield f"http://127.0.0.1:{port}/api"


@pytest.fixture(autouse=True)
def shared_prefect_url(prefect_server, monkeypatch):
    """Avoids starting a temporary server for each command."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)


@pytest.fixture
def webhook_messages(monkeypatch):
    """The JSON messages that a loopback webhook has received."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("LIVETEE_WEBHOOK", f"http://127.0.0.1:{server.server_port}/secret")
        yield messages
        server.shutdown()


@pytest.fixture
def start_postgres(start_command):
    """Starts a server that asks the user livetee for the given password, and returns its port."""
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary_path:
        # It refuses to run as root, and another user may be unable to reach the checkout.
        directory, port, user = Path(temporary_path), free_port(), None if os.getuid() else "nobody"
        unused = shutil.ignore_patterns("weed", "prometheus", "docker-compose", "include", "*.a")
        programs = shutil.copytree(PROGRAMS, directory / "programs", symlinks=True, ignore=unused) / "bin"
        directory.chmod(0o777)

        def start_postgres(password):
            (directory / "password").write_text(password)
            options = [
                "--username=livetee",
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--no-sync",
                "-EUTF8",
            ]
            assert start_command(programs / "initdb", "data", *options, cwd=directory, user=user).wait() == 0
            options = ["-p", port, "-h", "127.0.0.1", "-k", "", "-F"]
            server = start_command(programs / "postgres", "-D", "data", *options, cwd=directory, user=user)
            server.wait_until(lambda: "ready to accept" in server.output)
            servers.append(server)
            return port

        servers = []
        yield start_postgres
        for server in servers:
            server.send_signal(3)
            server.wait()

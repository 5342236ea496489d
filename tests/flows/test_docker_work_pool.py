import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from processes import free_port

from livetee.workspace.params import edit_params


@pytest.fixture
def docker_engine_mock(start_command, monkeypatch):
    """A mock of Docker's API whose containers are plain processes. Yields the container creation requests."""
    create_requests, processes = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = {
                "Id": "1",
                "Name": "/run",
                "ApiVersion": "1.44",
                "Version": "28.0.0",
                "Config": {"Tty": True},
            }
            if "/containers/create" in self.path:
                create_requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            elif self.path.endswith("/start"):
                variables = dict(assignment.split("=", 1) for assignment in create_requests[-1]["Env"])
                processes.append(
                    start_command(*create_requests[-1]["Cmd"], **{"LIVETEE_WEBHOOK": ""} | variables)
                )
            elif "/logs" in self.path or self.path.endswith("/wait"):
                response["StatusCode"] = processes[-1].wait()
            exit_code = processes[-1].poll() if processes else None
            response["State"] = {
                "Status": "running" if exit_code is None else "exited",
                "ExitCode": exit_code,
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        yield create_requests
        server.shutdown()


def test_a_flow_runs_through_a_docker_work_pool(
    empty, start_command, docker_engine_mock, webhook_messages, prefect_server
):
    with edit_params(empty) as params:
        params["schedule"].update(settle_seconds=0.1, nightly=None, refresh=None)
    (empty.root / "designs" / "bad.png").write_text("not an image")
    command = ("livetee", "schedule", "--image", "livetee-worker")
    schedule = start_command(*command, cwd=empty.root, PREFECT_WORKER_QUERY_SECONDS="1")
    assert "bad.png" in schedule.wait_until(lambda: webhook_messages)[0]["cause"]
    ((container),) = docker_engine_mock
    assert (container["Image"], container["User"]) == ("livetee-worker", f"{os.getuid()}:{os.getgid()}")
    assert [(mount["Source"], mount["Target"]) for mount in container["HostConfig"]["Mounts"]] == [
        (str(empty.root),) * 2
    ]
    assert "secret" not in httpx.post(f"{prefect_server}/deployments/filter", trust_env=False).text


def test_without_an_engine_a_work_pool_is_refused_in_one_line(empty, run):
    result = run("schedule", "--image", "x", cwd=empty.root, DOCKER_HOST=f"tcp://127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert result.stderr.splitlines() == ["livetee: no Docker engine responds; start it, or omit --image"]

"""Starts a workspace's Prefect and MLflow servers on loopback, unless they are already running."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import psutil

from livetee.errors import LiveteeError, redact_credentials
from livetee.workspace.layout import Workspace

HOST = "127.0.0.1"


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0


def _is_prefect(address: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{address}/api/health", trust_env=False).text == "true"
    return False


def _stop_server(server: subprocess.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        for process in psutil.wait_procs(descendants, timeout=3)[1]:
            process.kill()
    server.wait()


class LocalServers(ExitStack):
    """Stops the servers that it started on exit. The `ensure` methods return the URL of a server's UI."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._log_path = workspace, workspace.state_directory / "servers.log"
        self._processes: dict[int, subprocess.Popen] = {}

    def _start_server(self, command: list[str], port: int, **variables: str) -> None:
        if _is_listening(port):
            raise LiveteeError(f"port {port} is in use; choose another with --{command[0]}-port")
        with self._log_path.open("a") as log:
            self._processes[port] = subprocess.Popen(
                [sys.executable, "-m", *command, "--host", HOST, "--port", str(port)],
                stdout=log,
                stderr=log,
                env=os.environ | variables,
                cwd=self._workspace.state_directory,
                start_new_session=True,  # after Ctrl-C, flows must still report their final state
            )
        self.callback(_stop_server, self._processes[port])

    def ensure_prefect(self, port: int) -> str:
        """Sets PREFECT_API_URL."""
        address = f"http://{HOST}:{port}"
        if not os.environ.get("PREFECT_API_URL"):
            os.environ["PREFECT_API_URL"] = f"{address}/api"
            if not _is_prefect(address):
                self._start_server(
                    ["prefect", "server", "start"],
                    port,
                    # Otherwise any web page that the user visits could call Prefect's API.
                    PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=address,
                    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
                )
        return redact_credentials(os.environ["PREFECT_API_URL"].rstrip("/").removesuffix("/api"))

    def ensure_mlflow(self, port: int) -> str:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or self._workspace.mlflow_uri
        if uri.startswith("http"):
            return redact_credentials(uri)
        self._start_server(
            ["mlflow", "server", "--workers", "1", "--no-serve-artifacts"],
            port,
            MLFLOW_BACKEND_STORE_URI=uri,
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        )
        return f"http://{HOST}:{port}"

    def check_running(self) -> None:
        if any(server.poll() is not None for server in self._processes.values()):
            raise LiveteeError(f"a server stopped; see {self._log_path}")

    def wait_until_ready(self) -> None:
        while not all(map(_is_listening, self._processes)):
            self.check_running()
            time.sleep(0.2)

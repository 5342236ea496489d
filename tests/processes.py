"""Real servers and commands for the tests, all on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

SCRIPTS = Path(sys.executable).parent
PROGRAMS = Path(sys.prefix, "programs")  # from `make test`
PATH = os.pathsep.join(map(str, [SCRIPTS, PROGRAMS / "bin", os.environ["PATH"]]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=240):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def is_responding(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).status_code < 500


def list_executed_stages(result):
    assert result.returncode == 0, result.stderr
    return re.findall(r"^([a-z ]+): done in", result.stderr, re.MULTILINE)


def list_versions(run, workspace, **environment):
    return json.loads(run("models", "list", "--json", cwd=workspace.root, **environment).stdout)


class BackgroundProcess(subprocess.Popen):
    def __init__(self, command, cwd, environment, **options):
        self.marker, self._log = uuid.uuid4().hex, Path(options.pop("log"))
        environment = os.environ | {"PATH": PATH, "TEST_MARK": self.marker} | environment
        with self._log.open("w") as log:
            super().__init__(
                list(map(str, command)), cwd=cwd, env=environment, stdout=log, stderr=log, **options
            )

    @property
    def output(self):
        return self._log.read_text()

    def list_descendants(self):
        """Includes this process, and descendants that have been reparented."""
        processes = psutil.process_iter(["environ"])
        return [
            member for member in processes if (member.info["environ"] or {}).get("TEST_MARK") == self.marker
        ]

    def has_child_command(self, text):
        with suppress(psutil.Error):
            return any(
                text in " ".join(member.cmdline()) for member in psutil.Process(self.pid).children(True)
            )

    def wait_until(self, condition):
        def check_condition():
            result = condition()
            assert result or self.poll() is None, self.output
            return result

        return wait_until(check_condition)

    def kill_parent_only(self):
        """Sends SIGKILL to this process only, and expects its descendants to exit."""
        self.kill()
        self.wait()
        wait_until(lambda: not self.list_descendants(), 20)


@contextmanager
def start_process(command, cwd, log, environment=None, **options):
    process = BackgroundProcess(command, cwd, environment or {}, log=log, **options)
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for member in [*psutil.Process(process.pid).children(True), *process.list_descendants()]:
                with suppress(psutil.Error):
                    member.kill()
        process.kill()
        process.wait()
        print(process.output[-3000:])

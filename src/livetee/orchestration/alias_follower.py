"""Lets a long-running process, such as the app, follow the `champion` aliases without importing MLflow."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from livetee.workspace.layout import Workspace

ALIAS_POLL_SECONDS = 3


@contextmanager
def follow_champion_aliases(workspace: Workspace | None) -> Iterator[None]:
    """Keeps champions/ current during the block. Does nothing without a workspace or the pipeline extra."""
    if workspace is None or not (find_spec("mlflow") and find_spec("dvc")):
        yield
        return
    # It also exits when its standard input closes, which covers a SIGKILL of this process.
    command = [sys.executable, "-P", "-m", "livetee", "sync", "--until-eof"]
    with subprocess.Popen(
        command, cwd=workspace.root, stdin=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            yield
        finally:
            process.terminate()

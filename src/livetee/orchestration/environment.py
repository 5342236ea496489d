"""Environment variables for flows, stages and servers. Set them before importing Prefect."""

import logging
import os
import sysconfig
import tomllib
from pathlib import Path
from typing import Any

from livetee.errors import LiveteeError
from livetee.utils.process_reaper import start_process_reaper
from livetee.utils.proxy import exempt_loopback_from_proxy
from livetee.workspace.layout import Workspace

SCHEDULER_VARIABLE = "DASK_SCHEDULER_ADDRESS"
# The runs' logs go to Prefect's API, and nothing to the terminal.
QUIET_LOGGING_ENV = {
    **{f"PREFECT_{name}_LEVEL": "CRITICAL" for name in ("LOGGING", "LOGGING_INTERNAL", "SERVER_LOGGING")},
    **{f"PREFECT_LOGGING_LOGGERS_PREFECT_{name}_RUNS_LEVEL": "INFO" for name in ("FLOW", "TASK")},
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def get_subprocess_environment() -> dict[str, str]:
    """Resolves `livetee` to this installation, and makes subprocesses end with this process."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return start_process_reaper() | {"PATH": path, "PYTHONSAFEPATH": "1"}


def _load_prefect_profile() -> dict[str, Any]:
    """The active profile's settings. Keeps the user's profiles in effect after PREFECT_HOME changes."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    path = Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml")
    if not path.is_file():
        return {}
    os.environ["PREFECT_PROFILES_PATH"] = str(path.absolute())
    try:
        content = tomllib.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise LiveteeError(f"Prefect's profiles in {path} are not valid TOML: {error}") from None
    return content.get("profiles", {}).get(os.environ.get("PREFECT_PROFILE") or content.get("active"), {})


def enter_environment(workspace: Workspace) -> None:
    os.environ.update(get_subprocess_environment())
    exempt_loopback_from_proxy()
    logger = logging.getLogger("livetee")  # Prefect replaces the root handler with one that is silenced
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    profile = _load_prefect_profile()
    if url := profile.get("PREFECT_API_URL"):
        os.environ.setdefault("PREFECT_API_URL", url)
    defaults = QUIET_LOGGING_ENV | {
        "PREFECT_HOME": str(workspace.state_directory / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    }
    for name in defaults.keys() - profile.keys():
        os.environ.setdefault(name, defaults[name])
    if profile.get("PREFECT_LOGGING_LEVEL"):  # the user chose what the terminal shows
        del os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"]

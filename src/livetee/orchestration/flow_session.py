"""What a flow needs before it starts: the environment, the workspace's lock, MLflow and Prefect."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from livetee.errors import LiveteeError
from livetee.orchestration.environment import SCHEDULER_VARIABLE, enter_environment
from livetee.workspace.layout import Workspace
from livetee.workspace.lock import lock_workspace
from livetee.workspace.stage_code import update_code_file
from livetee.workspace.transaction import update_derived_catalog_fields


@contextmanager
def connect_to_prefect() -> Iterator[None]:
    import httpx
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    try:
        with get_client(sync_client=True) as client:  # starts a temporary server if none is configured
            if health_error := client.api_healthcheck():
                raise health_error
        # Dask workers must report to the same server.
        with temporary_settings(
            {PREFECT_API_URL: str(client.api_url)} if SCHEDULER_VARIABLE in os.environ else {}
        ):
            yield
    except httpx.HTTPError as error:
        address = os.environ.get("PREFECT_API_URL", "127.0.0.1")
        raise LiveteeError(f"the Prefect server at {address} failed: {error}") from None


@contextmanager
def open_flow_session(workspace: Workspace) -> Iterator[None]:
    """Holds the workspace's lock, and fails early if MLflow or Prefect is unreachable."""
    from livetee.registry.champion_sync import sync_champions
    from livetee.registry.client import open_registry
    from livetee.registry.training_run import close_abandoned_runs

    enter_environment(workspace)
    with lock_workspace(workspace):
        open_registry(workspace)
        close_abandoned_runs(workspace)
        for change in sync_champions(workspace):
            print(change, file=sys.stderr)
        with connect_to_prefect():
            update_code_file(workspace)
            update_derived_catalog_fields(workspace)
            yield

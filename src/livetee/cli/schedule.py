"""`livetee schedule`, `nightly` and `refresh`."""

from importlib import import_module
from typing import Annotated

import typer

from livetee.cli.onboard import open_pipeline_workspace
from livetee.cli.ui import Port
from livetee.errors import LiveteeError
from livetee.workspace.layout import get_print_model_directory


def start_schedule(
    prefect_port: Port = 4200,
    image: Annotated[str | None, typer.Option(help="Run each flow in a container of this image.")] = None,
) -> None:
    """Onboard what is put in designs/, and run the nightly and refresh flows, until Ctrl-C."""
    from filelock import FileLock, Timeout

    from livetee.orchestration.environment import enter_environment
    from livetee.orchestration.flow_session import connect_to_prefect
    from livetee.orchestration.local_servers import LocalServers
    from livetee.workspace.params import Params

    workspace = open_pipeline_workspace()
    params = Params.from_workspace(workspace)
    params.get_preset(params.schedule.preset)
    get_print_model_directory(workspace, params.schedule.print)
    try:
        schedule_lock = FileLock(workspace.state_directory / "schedule.lock").acquire(2)
    except Timeout:
        raise LiveteeError("`livetee schedule` is running in this workspace already") from None
    enter_environment(workspace)
    with schedule_lock, LocalServers(workspace) as servers:
        address = servers.ensure_prefect(prefect_port)
        from livetee.flows.deployments import run_schedule

        servers.wait_until_ready()
        with connect_to_prefect():
            message = f"Prefect: {address}\nWatching {workspace.root / 'designs'}"
            run_schedule(workspace, params.schedule, image, lambda: print(message, flush=True))


def _run_flow_once(name: str) -> None:
    from livetee.orchestration.environment import enter_environment
    from livetee.orchestration.flow_session import connect_to_prefect

    enter_environment(workspace := open_pipeline_workspace())
    with connect_to_prefect():
        getattr(import_module(f"livetee.flows.{name}"), f"{name}_flow")(workspace.root)


def run_nightly() -> None:
    """Score the champions again, check drift, and push to the remote if there is one."""
    _run_flow_once("nightly")
    print("All checks passed. The scores are in MLflow's `nightly` experiment.")


def run_refresh() -> None:
    """Render more scenes and train everything again. The gate decides what serves."""
    _run_flow_once("refresh")
    print("Refreshed. See: livetee models list")

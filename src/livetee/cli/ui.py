"""`livetee ui`."""

import os
import time
import webbrowser
from typing import Annotated

import typer

from livetee.utils.shutdown import install_signal_handlers
from livetee.workspace.layout import Workspace

RUNS_PATH = "/#/experiments/{}/runs?workflowType=machine_learning"  # by default, MLflow shows its GenAI pages
Port = Annotated[int, typer.Option(min=1, max=65535)]


def serve_uis(
    mlflow_port: Port = 5000,
    prefect_port: Port = 4200,
    browser: Annotated[bool, typer.Option(help="Open both pages.")] = True,
) -> None:
    """Serve the workspace's MLflow and Prefect UIs on this machine, until Ctrl-C."""
    from livetee.orchestration.environment import enter_environment
    from livetee.orchestration.local_servers import LocalServers
    from livetee.registry.client import open_registry
    from livetee.utils.process_reaper import start_process_reaper

    workspace = Workspace.require_enclosing()
    runs_path = RUNS_PATH.format(open_registry(workspace).ensure_experiment("designs"))
    enter_environment(workspace)
    install_signal_handlers()
    with LocalServers(workspace) as servers:
        addresses = {
            "MLflow": servers.ensure_mlflow(mlflow_port),
            "Prefect": servers.ensure_prefect(prefect_port),
        }
        servers.wait_until_ready()
        del os.environ[min(start_process_reaper())]  # the browser may outlive this process
        for name, address in addresses.items():
            print(f"{name}: {address}", flush=True)
            if browser:
                webbrowser.open(address + runs_path * (name == "MLflow"))
        while True:
            servers.check_running()
            time.sleep(0.3)

"""Deploys a workspace's flows, runs them, and starts the inbox flow for new files in designs/."""

import asyncio
import hashlib
import re
import socket
import threading
import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Crashed

from livetee.errors import LiveteeError, print_error
from livetee.flows.inbox import inbox_flow
from livetee.flows.nightly import nightly_flow
from livetee.flows.refresh import refresh_flow
from livetee.orchestration.alias_follower import follow_champion_aliases
from livetee.orchestration.design_watcher import DesignWatcher
from livetee.orchestration.webhook import post_failure
from livetee.workspace.layout import Workspace
from livetee.workspace.lock import is_locked
from livetee.workspace.params import ScheduleConfig

POLL_SECONDS, ERROR_DELAY_SECONDS = 2, 30
HEARTBEAT_FILE = "heartbeat"  # in the state directory, for health checks


def get_deployment_name(workspace: Workspace) -> str:
    """Unique for each host and path, because workspaces may share a server."""
    digest = hashlib.sha256(f"{socket.gethostname()}:{workspace.root}".encode()).hexdigest()[:6]
    return re.sub(r"\W+", "-", f"{workspace.root.name}-{digest}")


def create_deployments(
    workspace: Workspace, config: ScheduleConfig, **pool_options: Any
) -> list[RunnerDeployment]:
    """The inbox flow's deployment is first."""
    deployments = []
    for flow, cron in (
        (inbox_flow, None),
        (nightly_flow, config.nightly),
        (refresh_flow, config.refresh),
    ):
        try:
            schedules = [Cron(cron, timezone=config.timezone)] if cron else []
        except ValueError:
            raise LiveteeError(
                f"params.yaml: schedule.{flow.name}: {cron!r} is not a cron expression"
            ) from None
        deployments.append(
            RunnerDeployment.from_flow(
                flow,
                get_deployment_name(workspace),
                schedules=schedules,
                parameters={"root": str(workspace.root)},
                entrypoint_type=EntrypointType.MODULE_PATH,
                **pool_options,
            )
        )
    return deployments


def _mark_stale_runs_crashed(deployment_ids: list[UUID]) -> None:
    """Runs that were killed with an earlier schedule would otherwise stay in the running state."""
    run_filter = {
        "deployment_id": {"any_": deployment_ids},
        "state": {"type": {"any_": ["PENDING", "RUNNING"]}},
    }
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(run_filter)):
            client.set_flow_run_state(run.id, Crashed(message="The schedule was stopped."), force=True)


class _InboxPoller:
    """Starts at most one run of the inbox flow at a time."""

    def __init__(self, workspace: Workspace, config: ScheduleConfig, deployment_id: UUID) -> None:
        self._workspace, self._deployment_id = workspace, deployment_id
        self._watcher = DesignWatcher(workspace, config.settle_seconds)
        self._run_id: UUID | None = None

    def _has_active_run(self, client: SyncPrefectClient) -> bool:
        if self._run_id is None:
            return False
        try:
            state = client.read_flow_run(self._run_id).state
            if state and not state.is_final():
                return True
        except ObjectNotFound:
            print_error("the inbox run was deleted in Prefect; files that it did not finish will be retried")
        self._run_id = None
        return False

    def poll(self, client: SyncPrefectClient) -> None:
        """Raises ObjectNotFound if the deployment was deleted."""
        client.read_deployment(self._deployment_id)
        if self._has_active_run(client) or is_locked(self._workspace):
            return
        if files := self._watcher.claim_due_files(time.time()):
            print(f"onboarding {', '.join(files)}", flush=True)
            run = client.create_flow_run_from_deployment(self._deployment_id, parameters={"files": files})
            self._run_id = run.id


def _watch_inbox(workspace: Workspace, poller: _InboxPoller) -> None:
    """Touches the heartbeat file after each successful poll. Returns only if its deployment is deleted."""
    with get_client(sync_client=True) as client:
        while True:
            try:
                poller.poll(client)
                (workspace.state_directory / HEARTBEAT_FILE).touch()
            except ObjectNotFound:
                return
            except Exception as error:  # no failure of one poll may end the inbox
                print_error(f"cannot watch designs/: {error}")
                time.sleep(ERROR_DELAY_SECONDS)
            time.sleep(POLL_SECONDS / 2)


async def _serve_while_alive(worker: Any, inbox_thread: threading.Thread) -> None:
    serving = asyncio.create_task(worker.start())
    while not serving.done():
        if not inbox_thread.is_alive():
            cause = "the inbox deployment was deleted in Prefect; run `livetee schedule` again to recreate it"
            post_failure("inbox", cause)
            raise LiveteeError(cause)
        await asyncio.wait([serving], timeout=1)
    serving.result()


def run_schedule(
    workspace: Workspace, config: ScheduleConfig, image: str | None, on_ready: Callable[[], None]
) -> None:
    """Blocks until interrupted. With a Docker `image`, each flow runs in a container."""
    deployment_ids: list[Any]
    if image:
        from livetee.orchestration.docker_work_pool import create_docker_pool

        worker, pool_options = create_docker_pool(workspace, get_deployment_name(workspace), image)
        deployment_ids = [
            deployment.apply(image=image)
            for deployment in create_deployments(workspace, config, **pool_options)
        ]
    else:
        worker = Runner(get_deployment_name(workspace), query_seconds=POLL_SECONDS, limit=1)
        deployment_ids = [
            worker.add_deployment(deployment) for deployment in create_deployments(workspace, config)
        ]
        _mark_stale_runs_crashed(deployment_ids)
    poller = _InboxPoller(workspace, config, deployment_ids[0])
    inbox_thread = threading.Thread(target=_watch_inbox, args=(workspace, poller), daemon=True)
    inbox_thread.start()
    with follow_champion_aliases(workspace):
        on_ready()
        asyncio.run(_serve_while_alive(worker, inbox_thread))

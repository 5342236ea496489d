"""A Docker work pool whose containers mount the workspace at its host path."""

import os
import warnings
from typing import Any

from docker.client import DockerClient
from docker.errors import DockerException, ImageNotFound
from docker.types import Mount
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect_docker.worker import DockerWorker

from livetee.errors import LiveteeError
from livetee.orchestration.environment import QUIET_LOGGING_ENV, SCHEDULER_VARIABLE
from livetee.orchestration.webhook import WEBHOOK_VARIABLE
from livetee.workspace.layout import Workspace

FORWARDED_VARIABLE_PREFIXES = ("AWS_", "HF_TOKEN", "MLFLOW_", SCHEDULER_VARIABLE, WEBHOOK_VARIABLE)


def _check_image(image: str) -> None:
    try:
        DockerClient.from_env().images.get(image)
    except ImageNotFound:
        raise LiveteeError(
            f"Docker has no image {image!r}; build the target `worker` of docker/Dockerfile"
        ) from None
    except DockerException:
        raise LiveteeError("no Docker engine responds; start it, or omit --image") from None


with warnings.catch_warnings(action="ignore"):  # Prefect warns that the subclass inherits its type

    class _Worker(DockerWorker):
        """Adds variables as a container starts, so that no secret is stored in Prefect's database."""

        async def run(self, flow_run: Any, configuration: Any, task_status: Any = None) -> Any:
            configuration.env |= {
                name: value
                for name, value in os.environ.items()
                if name.startswith(FORWARDED_VARIABLE_PREFIXES)
            }
            return await super().run(flow_run, configuration, task_status)


def create_docker_pool(workspace: Workspace, name: str, image: str) -> tuple[Any, dict[str, Any]]:
    """Returns the pool's worker, and the keyword arguments for a deployment to it."""
    _check_image(image)
    pool = WorkPoolCreate(
        name=name, type="docker", base_job_template=DockerWorker.get_default_base_job_template()
    )
    with get_client(sync_client=True) as client:
        client.create_work_pool(pool, overwrite=True)
    root, home = str(workspace.root), str(workspace.state_directory / "container")
    container = {
        "image": image,
        "image_pull_policy": "Never",
        "auto_remove": True,
        "env": QUIET_LOGGING_ENV | {"HOME": home},
        "container_create_kwargs": {
            "user": f"{os.getuid()}:{os.getgid()}",
            "mounts": [Mount(root, root, "bind")],
        },
    }
    return _Worker(name, limit=1), {"work_pool_name": name, "job_variables": container}

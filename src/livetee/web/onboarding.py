"""Onboards a design from the page, by running `livetee onboard` and following its events."""

import asyncio
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, UploadFile
from pydantic import BaseModel
from tqdm import tqdm

from livetee.errors import LiveteeError
from livetee.media.designs import is_animated, read_still
from livetee.media.image_io import write_photo
from livetee.model_kinds import Material
from livetee.utils.events import (
    EVENT_FILE_VARIABLE,
    CommandFailed,
    ProgressUpdated,
    StageFinished,
    read_events,
)
from livetee.web.dependencies import ModelServiceDependency
from livetee.web.model_service import ModelService
from livetee.web.uploads import create_upload_directory, save_design_upload
from livetee.workspace.names import derive_name, validate_name

router = APIRouter(prefix="/api")
POLL_SECONDS = 0.2
STOP_TIMEOUT_SECONDS = 20


class Progress(BaseModel):
    state: Literal["unavailable", "idle", "running", "done", "failed"]
    name: str = ""
    stages: list[str] = []  # those that have finished
    message: str = ""
    fraction: float | None = None  # of the current step, if it reports progress
    run_url: str | None = None


def _stop_process_tree(process: subprocess.Popen) -> None:
    """Sends SIGTERM, so that the run rolls back, and kills what remains after STOP_TIMEOUT_SECONDS.

    The descendants get no SIGTERM, because the rollback reports to a Prefect server that is among them.
    """
    import psutil

    def list_descendants() -> list[psutil.Process]:
        try:
            return psutil.Process(process.pid).children(recursive=True)
        except psutil.Error:
            return []

    descendants, deadline = set(list_descendants()), time.monotonic() + STOP_TIMEOUT_SECONDS
    try:
        process.terminate()
        while process.poll() is None and time.monotonic() < deadline:
            descendants.update(list_descendants())
            time.sleep(POLL_SECONDS)
    finally:
        process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()


class Onboarding:
    """Runs at most one onboarding process at a time."""

    def __init__(self, service: ModelService) -> None:
        self._service = service
        self._process: subprocess.Popen | None = None
        self._follower: threading.Thread | None = None
        has_pipeline = find_spec("fastai") and find_spec("prefect")
        is_available = service.workspace and not service.print_file and has_pipeline
        self.progress = Progress(state="idle" if is_available else "unavailable")

    def start_process(self, upload: UploadFile, name: str, preset: str, material: Material) -> None:
        assert self._service.workspace
        with ExitStack() as files:
            directory = Path(files.enter_context(tempfile.TemporaryDirectory(prefix="livetee-upload-")))
            image_path, event_path = directory / "design.png", directory / "events.jsonl"
            with create_upload_directory() as upload_directory:
                if is_animated(file := save_design_upload(upload, upload_directory)):
                    raise LiveteeError("an animation cannot be onboarded; choose a still image")
                write_photo(image_path, read_still(file))
            event_path.touch()
            options = [f"--name={name}", f"--preset={preset}", f"--print={self._service.print}"]
            options.append(f"--material={material}")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "livetee", "onboard", str(image_path), *options],
                cwd=self._service.workspace.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {EVENT_FILE_VARIABLE: str(event_path)},
                start_new_session=True,  # the terminal's SIGINT and that of `stop` would interrupt each other
            )
            self.progress = Progress(state="running", name=name, message="starting")
            self._follower = threading.Thread(
                target=self._follow_events, args=(self._process, event_path, files.pop_all())
            )
            self._follower.start()

    def _follow_events(self, process: subprocess.Popen, event_path: Path, files: ExitStack) -> None:
        progress, error_message, is_running = self.progress, "onboarding was stopped", True
        with files, event_path.open("rb") as file:
            while is_running:
                time.sleep(POLL_SECONDS)
                is_running = process.poll() is None
                for event in read_events(file):
                    match event:
                        case StageFinished(label):
                            progress.stages = [*progress.stages, label]
                            progress.message, progress.fraction = "", None
                        case ProgressUpdated(label, fraction, seconds):
                            remaining = "?" if seconds is None else tqdm.format_interval(seconds)
                            progress.message = f"{label}: {fraction:.0%}, {remaining} left"
                            progress.fraction = fraction
                        case CommandFailed(message):
                            error_message = message
        if process.returncode:
            progress.message, progress.state = error_message, "failed"
            return
        promotion = self._service.get_promotion_result(progress.name)
        server = os.environ.get("LIVETEE_MLFLOW_URL", "http://127.0.0.1:5000")
        progress.run_url = f"{server.rstrip('/')}/#/{promotion.run}"
        progress.message, progress.state = str(promotion), "done"

    def stop(self) -> None:
        """Ends a running onboarding, and returns once its upload is deleted."""
        if self._process and self._process.poll() is None:
            _stop_process_tree(self._process)
        if self._follower:
            self._follower.join()


@router.get("/onboard")
async def get_progress(request: Request) -> Progress:
    """Returns the progress of the latest onboarding."""
    return request.app.state.onboarding.progress


@router.post("/onboard", status_code=202)
async def start_onboarding(
    request: Request,
    service: ModelServiceDependency,
    design: UploadFile,
    name: Annotated[str, Form(description="By default, the file's stem.")] = "",
    preset: Annotated[str, Form()] = "standard",
    material: Annotated[Material, Form()] = Material.FLAT,
) -> Progress:
    """Adds the design to the workspace, and starts its onboarding."""
    onboarding: Onboarding = request.app.state.onboarding
    name = validate_name(name) if name else derive_name(PurePath(design.filename or ""))
    preset = validate_name(preset)
    previous = onboarding.progress
    if service.print_file:
        raise HTTPException(
            409, "onboarding needs a named print, not a file; add it with `livetee print add`"
        )
    if previous.state == "unavailable":
        raise HTTPException(409, "onboarding needs the pipeline extra, and the app started in a workspace")
    if previous.state == "running":
        raise HTTPException(503, f"{previous.name} is being onboarded; try again when it is done")
    if name.lower() in map(str.lower, service.list_design_names()):
        raise HTTPException(409, f"there is a design named {name} already; choose another name")
    onboarding.progress = Progress(state="running", name=name)
    try:
        await asyncio.to_thread(onboarding.start_process, design, name, preset, material)
    except BaseException:
        onboarding.progress = previous
        raise
    return onboarding.progress

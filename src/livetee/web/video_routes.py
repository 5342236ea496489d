"""The HTTP API for clips, with progress and cancellation."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile

from livetee.apply_files import apply_to_video
from livetee.errors import InputTooLargeError, LiveteeError
from livetee.runtime.frame_stats import FrameStats
from livetee.runtime.validation import parse_box
from livetee.web.dependencies import (
    BoxField,
    DesignField,
    ModelServiceDependency,
    PlacementDependency,
    PrintField,
    TrimField,
    VideoField,
    cancel_on_disconnect,
    create_response,
    run_request,
)
from livetee.web.limits import MAX_FRAMES
from livetee.web.uploads import save_video_upload

router = APIRouter(prefix="/api")
ProgressIdField = Annotated[
    str, Form(max_length=64, description="A secret of the client's choice, for /api/progress/{progress_id}.")
]


class VideoJob:
    """One request's transcode. It is cancelled when the client disconnects."""

    def __init__(self) -> None:
        self._is_cancelled = threading.Event()
        self._frame_count, self._expected_frame_count = 0, 0.0

    @property
    def fraction(self) -> float | None:
        """From 0 to 1, or None if the clip's duration is unknown."""
        return min(self._frame_count / self._expected_frame_count, 1) if self._expected_frame_count else None

    def save_upload(self, video: UploadFile, directory: Path) -> Path:
        from livetee.media.video_decode import open_video  # loads FFmpeg

        with open_video(path := save_video_upload(video, directory / "video.mp4")) as reader:
            seconds = (reader.container.duration or 0) / 10**6
            self._expected_frame_count = reader.stream.frames or seconds * reader.frame_rate
        return path

    def advance_frame(self) -> None:
        self._frame_count += 1
        if self._frame_count > MAX_FRAMES:  # the duration in the header may be wrong
            raise InputTooLargeError(f"the video has more than {MAX_FRAMES} frames; shorten it")
        if self._is_cancelled.is_set():
            raise LiveteeError("the client disconnected before the video was processed")

    async def run_handler(
        self, request: Request, progress_id: str, handler: Callable[[Path], Response]
    ) -> Response:
        request.app.state.video_jobs[progress_id] = self
        try:
            with cancel_on_disconnect(request, self._is_cancelled):
                return await asyncio.to_thread(run_request, handler)
        finally:
            request.app.state.video_jobs.pop(progress_id, None)


@router.post("/apply/video", response_class=Response, responses={200: {"content": {"video/mp4": {}}}})
async def apply_video(
    request: Request,
    service: ModelServiceDependency,
    placement: PlacementDependency,
    video: VideoField,
    design: DesignField,
    print_upload: PrintField = None,
    box: BoxField = "",
    trim: TrimField = False,
    progress_id: ProgressIdField = "",
) -> Response:
    """Applies the design to a clip, as MP4. X-Livetee-Prints is the number of frames with a print."""
    parsed_box, job = parse_box(box) if box else None, VideoJob()

    def record_frame(stats: FrameStats) -> None:
        if not print_upload:
            service.metrics.record_frame("video", stats.seconds, stats.surfaces)
        job.advance_frame()

    def handle_request(directory: Path) -> Response:
        source, output = job.save_upload(video, directory), directory / "result.mp4"
        tee = service.load_tee(print_upload, directory)
        loaded_design = replace(service.load_design(tee, design, directory, trim), placement=placement)
        stats = apply_to_video(tee, loaded_design, source, output, parsed_box, record_frame)
        return create_response(
            output.read_bytes(), "video/mp4", {"X-Livetee-Prints": str(stats.frames_with_print)}
        )

    return await job.run_handler(request, progress_id, handle_request)


@router.post("/preview/video", response_class=Response, responses={200: {"content": {"video/mp4": {}}}})
async def convert_video_preview(
    request: Request, video: VideoField, progress_id: ProgressIdField = ""
) -> Response:
    """The clip as H.264 in MP4, for browsers that cannot play its format."""
    job = VideoJob()

    def copy_frame(rgb: np.ndarray, seconds: float) -> np.ndarray:
        job.advance_frame()
        return rgb

    def handle_request(directory: Path) -> Response:
        from livetee.media.video_transcode import rewrite_video  # loads FFmpeg

        rewrite_video(job.save_upload(video, directory), output := directory / "result.mp4", copy_frame)
        return create_response(output.read_bytes(), "video/mp4")

    return await job.run_handler(request, progress_id, handle_request)


@router.get("/progress/{progress_id}")
async def get_video_progress(request: Request, progress_id: str) -> dict[str, float | None]:
    """The processed fraction of the clip that was sent with this `progress_id`."""
    if (job := request.app.state.video_jobs.get(progress_id)) is None:
        raise HTTPException(404, "no clip with this progress_id is being processed")
    return {"fraction": job.fraction}

"""The form fields and request helpers that the HTTP routes share."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, File, Form, Request, Response, UploadFile
from starlette.requests import HTTPConnection

from livetee.errors import LiveteeError, collect_warnings
from livetee.geometry.placement import Placement
from livetee.placement_parser import OFFSET_HELP, ROTATE_HELP, SCALE_HELP, parse_placement
from livetee.runtime.print_area import PrintPosition
from livetee.web.limits import DESIGN, MAX_FRAMES, PHOTO, VIDEO
from livetee.web.model_service import ModelService
from livetee.web.uploads import create_upload_directory, hide_directory


async def _get_service(connection: HTTPConnection) -> ModelService:
    return connection.app.state.service


async def _get_placement(
    scale: Annotated[float, Form(description=SCALE_HELP)] = 1,
    offset: Annotated[str, Form(description=OFFSET_HELP)] = "0,0",
    rotate: Annotated[float, Form(description=ROTATE_HELP)] = 0,
) -> Placement:
    return parse_placement(scale, offset, rotate)


ModelServiceDependency = Annotated[ModelService, Depends(_get_service)]
PlacementDependency = Annotated[Placement, Depends(_get_placement)]
PhotoField = Annotated[UploadFile, File(description=f"Up to {PHOTO}.")]
VideoField = Annotated[
    UploadFile, File(description=f"Up to {VIDEO}, {VIDEO.seconds} s and {MAX_FRAMES} frames.")
]
DesignField = Annotated[
    UploadFile | str,
    File(description=f"A name from /api/designs, or an image, SVG, animation or video of up to {DESIGN}."),
]
PrintField = Annotated[
    UploadFile | None,
    File(alias="print", description=f"An image of the print to track in this request, of up to {DESIGN}."),
]
BoxField = Annotated[str, Form(description="X,Y,W,H: where the print is, in pixels of the upright image.")]
PositionField = Annotated[
    PrintPosition | None,
    Form(alias="placement", description="Where on the shirt a mock-up goes. By default, full-front."),
]
TrimField = Annotated[bool, Form(description="Crop the design's transparent margins.")]


def create_response(content: bytes, media_type: str, headers: dict[str, str] | None = None) -> Response:
    return Response(content, media_type=media_type, headers={"Cache-Control": "no-store", **(headers or {})})


def run_request(handler: Callable[[Path], Response]) -> Response:
    """Calls `handler` with a temporary directory, and returns its warnings in X-Livetee-Warnings."""
    with create_upload_directory() as directory, collect_warnings() as warnings:
        response = handler(directory)
    if warnings:  # JSON escapes the characters that are invalid in a header
        response.headers["X-Livetee-Warnings"] = json.dumps(
            [hide_directory(text, directory)[:300] for text in warnings[:8]]
        )
    return response


@contextmanager
def cancel_on_disconnect(request: Request, is_cancelled: threading.Event) -> Iterator[None]:
    """Sets `is_cancelled` when the client disconnects or the block ends. The body must have been read."""
    disconnect_task = asyncio.ensure_future(request.receive())  # only a disconnect can follow the body
    disconnect_task.add_done_callback(lambda _: is_cancelled.set())
    try:
        yield
    finally:
        disconnect_task.cancel()


async def queue_request(request: Request, handler: Callable[[Path], Response]) -> Response:
    """Calls `run_request` in the service's thread pool, unless the client disconnects while it is queued."""
    is_cancelled = threading.Event()

    def run_unless_cancelled() -> Response:
        if is_cancelled.is_set():
            raise LiveteeError("the client disconnected before the request was processed")
        return run_request(handler)

    with cancel_on_disconnect(request, is_cancelled):
        return await request.app.state.service.run_in_worker(run_unless_cancelled)

"""WebSocket endpoints: /live processes JPEG frames, and /watch relays the results."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from starlette.datastructures import UploadFile

from livetee.errors import LiveteeError
from livetee.geometry.placement import Placement
from livetee.web.auth_middleware import derive_view_token
from livetee.web.camera_session import CameraSession
from livetee.web.dependencies import ModelServiceDependency
from livetee.web.limits import MAX_CAMERAS, MAX_VIEWERS, CapacityError, ConcurrencyLimiter

TRY_AGAIN_CLOSE_CODE = 1013  # the WebSocket equivalent of HTTP 503
REPLACED_CLOSE_CODE = 4000
USAGE = (
    'send {"design": NAME}, {"upload": FILE_NAME} or {"print": FILE_NAME} and then the file, '
    '{"print": null}, or {"placement": {"scale": S, "offset": [X, Y], "rotate": DEGREES}}'
)

router = APIRouter(prefix="/api")


class CameraReplacedError(Exception):
    pass


class LatestFrameQueue(asyncio.Queue):
    """Holds only the newest item, so that a slow consumer drops frames instead of lagging."""

    def replace_item(self, item: object) -> None:
        if not self.empty():
            self.get_nowait()
        self.put_nowait(item)


@dataclass(frozen=True)
class Publisher:
    replaced: asyncio.Event = field(default_factory=asyncio.Event)
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    async def raise_when_replaced(self) -> None:
        await self.replaced.wait()
        raise CameraReplacedError("another tab or program went live in this room, so this one stopped")


class Rooms:
    """Connection limits and viewer subscriptions. A room name is the secret that pairs the endpoints."""

    def __init__(self) -> None:
        self.cameras = ConcurrencyLimiter("other cameras", MAX_CAMERAS)
        self.viewers = ConcurrencyLimiter("other viewers", MAX_VIEWERS)
        self.subscribers: dict[LatestFrameQueue, str] = {}
        self._publishers: dict[str, Publisher] = {}

    def publish_frame(self, room: str, jpeg: bytes) -> None:
        for viewer, subscribed_room in self.subscribers.items():
            if room and subscribed_room == room:
                viewer.replace_item(jpeg)

    @asynccontextmanager
    async def claim_room(self, room: str) -> AsyncIterator[Publisher]:
        """Stops the room's previous camera, so that its viewers have one source."""
        while room and (previous := self._publishers.get(room)):
            previous.replaced.set()
            await previous.finished.wait()
        self._publishers[room] = publisher = Publisher()
        try:
            yield publisher
        finally:
            self._publishers.pop(room, None)
            self.publish_frame(room, b"")  # clears the viewers' last frame
            publisher.finished.set()


async def _run_websocket_tasks(
    socket: WebSocket, limiter: ConcurrencyLimiter, *tasks: Callable[[], Awaitable[None]]
) -> None:
    """Runs `tasks` concurrently until the client disconnects."""
    await socket.accept()
    try:
        with limiter.acquire_slot():
            async with asyncio.TaskGroup() as group:
                for task in tasks:
                    group.create_task(task())  # type: ignore[arg-type]
    except* (CapacityError, CameraReplacedError) as errors:
        error = errors.exceptions[0]
        code = TRY_AGAIN_CLOSE_CODE if isinstance(error, CapacityError) else REPLACED_CLOSE_CODE
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close(code, str(error))
    except* WebSocketDisconnect, RuntimeError:  # RuntimeError: a send after the close
        pass


async def _receive_message(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message.get("text") or message.get("bytes") or b""


async def _receive_file(socket: WebSocket, name: str) -> UploadFile:
    if not isinstance(content := await _receive_message(socket), bytes):
        raise LiveteeError(USAGE)
    return UploadFile(io.BytesIO(content), size=len(content), filename=name)


async def _receive_setting(socket: WebSocket, text: str, camera: CameraSession) -> Callable[[], None]:
    """Returns the call that applies the setting in the JSON `text`."""
    request: Any = None
    with suppress(ValueError, RecursionError):
        request = json.loads(text, parse_int=float)
    match request:
        case {"design": str(name)}:
            return partial(camera.select_design, name)
        case {"upload": str(name)}:
            return partial(camera.select_design, await _receive_file(socket, name))
        case {"print": str(name)}:
            return partial(camera.select_print, await _receive_file(socket, name))
        case {"print": None}:
            return partial(camera.select_print, None)
        case {"placement": {"scale": float(scale), "offset": [float(x), float(y)], "rotate": float(degrees)}}:
            return partial(camera.set_placement, Placement(scale, (x, y), degrees))
    raise LiveteeError(USAGE)


async def _run_to_completion[Result](job: Callable[[], Result]) -> Result:
    """Runs `job` in a thread. Cancellation waits for it, so that its files are not deleted while in use."""
    future = asyncio.ensure_future(asyncio.to_thread(job))
    try:
        return await asyncio.shield(future)
    finally:
        await asyncio.wait([future])


@router.websocket("/live")
async def serve_camera(socket: WebSocket, service: ModelServiceDependency, room: str = "") -> None:
    rooms, frames = socket.app.state.rooms, LatestFrameQueue()
    camera, camera_lock = CameraSession(service), asyncio.Lock()

    async def receive_messages() -> None:
        frame_count = 0
        while True:
            if isinstance(message := await _receive_message(socket), bytes):
                frames.replace_item((frame_count := frame_count + 1, message))
                continue
            try:
                apply_setting = await _receive_setting(socket, message, camera)
                async with camera_lock:
                    await _run_to_completion(apply_setting)
            except LiveteeError as error:
                await socket.send_json({"error": str(error)})

    async def process_frames() -> None:
        while True:
            frame_number, jpeg = await frames.get()
            try:
                async with camera_lock:
                    jpeg, report = await _run_to_completion(partial(camera.process_frame, jpeg))
            except LiveteeError as error:
                await socket.send_json({"frame": frame_number, "error": str(error)})
                continue
            rooms.publish_frame(room, jpeg)
            await socket.send_json({"frame": frame_number} | report)
            await socket.send_bytes(jpeg)

    async with rooms.claim_room(room) as publisher:
        with closing(camera), service.metrics.cameras.track_inprogress():
            await _run_websocket_tasks(
                socket, rooms.cameras, receive_messages, process_frames, publisher.raise_when_replaced
            )


@router.websocket("/watch")
async def serve_viewer(socket: WebSocket, room: str = "") -> None:
    rooms, frames = socket.app.state.rooms, LatestFrameQueue()

    async def wait_for_disconnect() -> None:
        while True:
            await _receive_message(socket)

    async def send_frames() -> None:
        while True:
            await socket.send_bytes(await frames.get())

    rooms.subscribers[frames] = room
    try:
        await _run_websocket_tasks(socket, rooms.viewers, wait_for_disconnect, send_frames)
    finally:
        del rooms.subscribers[frames]


@router.get("/view-token")
async def get_view_token(request: Request, room: str) -> dict[str, str | None]:
    """A token that opens only /output and /api/watch for `room`; null if the app needs no token."""
    token = request.app.state.token
    return {"token": token and derive_view_token(token, room)}

"""Size and concurrency limits."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MB = 10**6


@dataclass(frozen=True)
class Limit:
    megabytes: int
    megapixels: int
    seconds: int = 60  # maximum video duration

    def __str__(self) -> str:
        return f"{self.megabytes} MB and {self.megapixels} megapixels"


PHOTO, DESIGN, VIDEO, LIVE_FRAME = Limit(40, 52), Limit(20, 25), Limit(200, 9), Limit(20, 3)
MAX_FRAMES = 60 * VIDEO.seconds
DRAWING_TIMEOUT_SECONDS = 5
UPLOAD_TIMEOUT_SECONDS = 20  # between two chunks of a request body


class CapacityError(Exception):
    pass


class ConcurrencyLimiter:
    """A non-blocking semaphore. Only the event loop uses it, so it needs no lock."""

    def __init__(self, description: str, capacity: int) -> None:
        self._free_slots = capacity
        self._error_message = f"the server is busy with {description}; try again in a moment"

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        if not self._free_slots:
            raise CapacityError(self._error_message)
        self._free_slots -= 1
        try:
            yield
        finally:
            self._free_slots += 1


MAX_CONCURRENT_PHOTOS, MAX_CONCURRENT_VIDEOS, MAX_CAMERAS, MAX_VIEWERS = 16, 1, 2, 8


class UploadLimitMiddleware:
    """Rejects oversized, stalled and excess uploads before their bodies are fully read."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.photos = ConcurrencyLimiter("other photos", MAX_CONCURRENT_PHOTOS), PHOTO
        self.videos = ConcurrencyLimiter("another clip", MAX_CONCURRENT_VIDEOS), VIDEO

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        limiter, limit = self.videos if scope["path"].endswith("/video") else self.photos
        is_uploading = True

        async def receive_with_timeout() -> Message:
            nonlocal is_uploading
            try:
                async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS if is_uploading else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload stalled for {UPLOAD_TIMEOUT_SECONDS} s") from None
            is_uploading = message.get("more_body", False)
            return message

        max_bytes = (limit.megabytes + 2 * DESIGN.megabytes) * MB  # a design and a print
        try:
            with limiter.acquire_slot():
                await RequestBodyLimitMiddleware(self.app, max_bytes)(scope, receive_with_timeout, send)
        except CapacityError as error:
            await JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})(scope, receive, send)

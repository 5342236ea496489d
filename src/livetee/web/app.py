"""The application factory, and the mapping from exceptions to HTTP responses."""

import mimetypes
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from livetee.errors import InputTooLargeError, LiveteeError
from livetee.web import limits, live, onboarding, routes, video_routes
from livetee.web.auth_middleware import AuthMiddleware
from livetee.web.model_service import DesignNotFoundError, ModelService

STATIC_DIRECTORY = Path(__file__).with_name("static")
# The Windows registry may map these suffixes to text/plain, which browsers reject.
for suffix, media_type in {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".html": "text/html",
}.items():
    mimetypes.add_type(media_type, suffix)
STATUS_CODES = {InputTooLargeError: 413, DesignNotFoundError: 404}


async def _handle_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        detail, status = (
            f"{first_error['loc'][min(1, len(first_error['loc']) - 1)]}: {first_error['msg']}",
            422,
        )
    elif isinstance(error, OSError):
        detail, status = f"the server cannot do this now: {error.strerror}", 503
    else:
        detail, status = str(error), STATUS_CODES.get(type(error), 422)  # type: ignore[arg-type]
    return JSONResponse({"detail": " ".join(detail.split()).encode(errors="replace").decode()}, status)


def create_app(service: ModelService, token: str | None = None) -> FastAPI:
    """After serving, call `app.state.onboarding.stop()`."""
    app = FastAPIOffline(title="livetee", version=version("livetee"), redoc_url=None)
    app.state.service, app.state.token, app.state.video_jobs = service, token, {}
    app.state.rooms, app.state.onboarding = live.Rooms(), onboarding.Onboarding(service)
    for module in (routes, video_routes, live, onboarding):
        app.include_router(module.router)
    for error in (LiveteeError, OSError, RequestValidationError):
        app.add_exception_handler(error, _handle_error)
    app.add_middleware(limits.UploadLimitMiddleware)
    app.add_middleware(AuthMiddleware, token=token, token_page=STATIC_DIRECTORY / "index.html")
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY, follow_symlink=True))

    @app.get("/", include_in_schema=False)
    async def get_index_page() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / "index.html")

    @app.get("/output", include_in_schema=False)
    async def get_output_page() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / "output.html")

    @app.get("/healthz")
    async def check_health() -> dict[str, str]:
        """Liveness probe."""
        return {"status": "alive"}

    @app.get("/readyz")
    def check_readiness() -> JSONResponse:
        """Readiness probe: succeeds if the print's current models load."""
        try:
            service.current_tee  # noqa: B018
        except LiveteeError:
            return JSONResponse({"status": "the print's models cannot be loaded"}, 503)
        return JSONResponse({"status": "ready"})

    @app.get("/metrics", response_class=Response)
    def get_metrics() -> Response:
        """Metrics in the Prometheus text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/api/info")
    async def get_info() -> dict[str, Any]:
        """The tracked print's name, or `file:` and its file name, and the upload limits."""
        upload_limits = {
            "photo": limits.PHOTO,
            "design": limits.DESIGN,
            "print": limits.DESIGN,
            "video": limits.VIDEO,
        }
        return {
            "print": service.print,
            "limits": {name: asdict(limit) for name, limit in upload_limits.items()},
        }

    return app

"""Checks the token and the Host and Origin headers, and adds security headers."""

import hmac
import re
import secrets
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PUBLIC_PATH = re.compile(r"/healthz|/readyz|/static/[\w.-]+")
VIEW_PATHS = ("/output", "/api/watch")
TOKEN_COOKIE = "livetee_token"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src blob:; base-uri 'none'; frame-ancestors 'none'"
)
SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def derive_view_token(token: str, room: str) -> str:
    """The token that opens VIEW_PATHS for `room`. `token` cannot be recovered from it."""
    return hmac.digest(token.encode(), f"view:{room!a}".encode(), "sha256").hex()[:32]


def _is_same_token(candidate: str | None, token: str | None) -> bool:
    return bool(token and candidate) and secrets.compare_digest(ascii(candidate), ascii(token))


class AuthMiddleware:
    """Without a token, only loopback host names are accepted, which prevents DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None, token_page: Path) -> None:
        """`token_page` is the HTML that asks a browser for the token."""
        self.app, self.token, self.token_page = app, token, token_page

    def _is_authorized(self, request: HTTPConnection) -> bool:
        path, query = request.scope["path"], request.query_params
        if not self.token or PUBLIC_PATH.fullmatch(path):
            return True
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        candidates = bearer, query.get("token"), request.cookies.get(TOKEN_COOKIE)
        tokens = [self.token] + [derive_view_token(self.token, query.get("room", ""))] * (path in VIEW_PATHS)
        return any(_is_same_token(candidate, token) for candidate in candidates for token in tokens)

    def _get_rejection(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not (self.token or LOOPBACK_HOST.fullmatch(host)):
            return JSONResponse({"detail": "open this app as localhost or 127.0.0.1"}, 403)
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return JSONResponse({"detail": "other web sites may not use this app"}, 403)
        if self._is_authorized(request):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(self.token_page.read_bytes(), 401, challenge)
        detail = (
            "the token is missing or invalid; send the one that `livetee serve` printed, or LIVETEE_TOKEN"
        )
        return JSONResponse({"detail": detail}, 401, challenge)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                inline = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"  # Swagger UI
                headers.update(
                    SECURITY_HEADERS
                    | {
                        "Content-Security-Policy": CONTENT_SECURITY_POLICY
                        + inline * (scope["path"] == "/docs")
                    }
                )
                headers.setdefault("Cache-Control", "no-cache")
                if _is_same_token(request.query_params.get("token"), self.token):
                    secure = "; Secure" * (scope["scheme"] == "https")
                    headers.append(
                        "Set-Cookie",
                        f"{TOKEN_COOKIE}={self.token}; Path=/; HttpOnly; SameSite=Strict{secure}",
                    )
            await send(message)

        rejection = self._get_rejection(request)
        if rejection and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        await (rejection or self.app)(scope, receive, send_with_security_headers)

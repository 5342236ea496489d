"""`livetee serve`."""

import os
import re
import secrets
import signal
from contextlib import ExitStack
from ipaddress import ip_address
from typing import Annotated

import typer

from livetee.cli.common import PrintOption
from livetee.errors import LiveteeError
from livetee.orchestration.alias_follower import follow_champion_aliases
from livetee.web.server import create_certificate, create_listener, get_lan_address
from livetee.workspace.layout import Workspace
from livetee.workspace.names import BASE_PRINT

TOKEN_PATTERN = re.compile(r"[A-Za-z0-9._~-]{16,}")


def serve(
    port: Annotated[int, typer.Option(envvar="PORT", min=0, max=65535)] = 8000,
    host: Annotated[
        str | None, typer.Option(envvar="LIVETEE_HOST", help="Any but loopback needs a token.")
    ] = None,
    phone: Annotated[
        bool, typer.Option("--phone", help="Serve HTTPS to this network, and show a QR code.")
    ] = False,
    print_: PrintOption = BASE_PRINT,
) -> None:
    """Serve the app and its HTTP API, until Ctrl-C."""
    import uvicorn

    from livetee.web.app import create_app
    from livetee.web.limits import LIVE_FRAME, MB
    from livetee.web.model_service import ModelService

    configured_token = os.environ.get("LIVETEE_TOKEN")
    if configured_token and not TOKEN_PATTERN.fullmatch(configured_token):
        raise LiveteeError("LIVETEE_TOKEN must be 16 or more letters, digits, '.', '_', '~' or '-'")
    service = ModelService(Workspace.find_enclosing(), print_)
    with ExitStack() as stack:
        listener = stack.enter_context(
            create_listener(host or (get_lan_address() if phone else "127.0.0.1"), port)
        )
        host, port = listener.getsockname()[:2]
        token = configured_token or (
            None if ip_address(host).is_loopback and not phone else secrets.token_urlsafe(18)
        )
        if ip_address(host).is_unspecified:
            host = get_lan_address() if phone else "localhost"
        address = f"http{'s' * phone}://{f'[{host}]' if ':' in host else host}:{port}/"
        printed_token = (
            "$LIVETEE_TOKEN" if configured_token else token
        )  # keeps a persistent token out of logs
        print(f"Open {address}" + f"?token={printed_token}" * bool(token), flush=True)
        if phone:
            import segno

            segno.make(f"{address}?token={token}").terminal(compact=True)
            print("Scan it, and accept the browser's warning about the certificate.", flush=True)
        stack.enter_context(follow_champion_aliases(service.workspace))
        app = create_app(service, token)
        stack.callback(app.state.onboarding.stop)
        config = uvicorn.Config(
            app,
            log_level="warning",  # an access log would contain tokens
            ssl_certfile=create_certificate(host, stack) if phone else None,
            ws_max_size=LIVE_FRAME.megabytes * MB,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # Uvicorn raises its signal again after shutting down. The default action would skip `stack`.
        for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:  # nohup ignores SIGHUP
                signal.signal(signal.Signals[name], lambda *_: setattr(server, "should_exit", True))
        server.run([listener])

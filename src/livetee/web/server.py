"""The app's listening socket and TLS certificate."""

import datetime
import os
import socket
from contextlib import ExitStack

from livetee.errors import LiveteeError


def get_lan_address() -> str:
    """This host's IP address on the default route. Connecting a UDP socket sends no packet."""
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(("192.0.2.1", 9))  # TEST-NET-1, reserved for documentation
            return str(probe.getsockname()[0])
    except OSError:
        raise LiveteeError(
            "this machine is on no network; join one, or give its address with --host"
        ) from None


def create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such address"
        raise LiveteeError(f"cannot listen on {host} port {port}: {cause}; change --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def create_certificate(host: str, stack: ExitStack) -> str:
    """The path of a PEM file with a new key and an untrusted certificate. `stack` deletes it."""
    import trustme

    now = datetime.datetime.now(datetime.UTC)
    certificate = trustme.CA().issue_cert(
        host, not_before=now - datetime.timedelta(1), not_after=now + datetime.timedelta(90)
    )
    return stack.enter_context(certificate.private_key_and_cert_chain_pem.tempfile())

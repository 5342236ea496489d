"""Turns termination signals into an orderly exit that has a time limit."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

SHUTDOWN_TIMEOUT_SECONDS = 10
shutdown_event = threading.Event()
_shutdown_callbacks: list[Callable[[], None]] = []
_timeout_callbacks: list[Callable[[], None]] = []


def _call_all(callbacks: list[Callable[[], None]]) -> None:
    for callback in callbacks[::-1]:
        with suppress(Exception):
            callback()


def _force_exit() -> None:
    _call_all(_timeout_callbacks)
    os._exit(128 + signal.SIGINT)


def begin_shutdown() -> None:
    """Starts the time limit. Prefect would otherwise retry for a minute if its server got the signal too."""
    if not shutdown_event.is_set():
        shutdown_event.set()
        _call_all(_shutdown_callbacks)
        timer = threading.Timer(SHUTDOWN_TIMEOUT_SECONDS, _force_exit)
        timer.daemon = True
        timer.start()


@contextmanager
def call_on_shutdown(callback: Callable[[], None], after_timeout: bool = False) -> Iterator[None]:
    """In the block, a shutdown calls `callback`: at once, or with `after_timeout` before a forced exit."""
    callbacks = _timeout_callbacks if after_timeout else _shutdown_callbacks
    callbacks.append(callback)
    try:
        yield
    finally:
        callbacks.remove(callback)


def _interrupt_main_thread(signal_number: int, frame: object) -> None:
    begin_shutdown()
    raise KeyboardInterrupt


def install_signal_handlers() -> None:
    """SIGTERM and SIGHUP act like Ctrl-C. A signal that is ignored, as under nohup, stays ignored."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt_main_thread)

"""Errors and warnings that the user can act on. Credentials are redacted from all of them."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# One slash is enough, because pathlib collapses the two of a URL. A password may contain '/', '@' and spaces.
_USER_INFO = re.compile(
    r"(?<=\w\w:/)(/?)(?:[^/\s:]*:(?!\d+[/\s])[^@]*(?:@\S*)?@|[^/\s:]*:\S*@|(?<=//)[^/\s]*@)"
)
_SECRET_PARAMETER = re.compile(
    r"(?i)(password|passwd|pwd|pass|passphrase|token|secret|key|signature)=[^&\s]+"
)
_collected_warnings: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def redact_credentials(text: str) -> str:
    """Removes the user and password of each URL in `text`, and the values of secret query parameters."""
    return _SECRET_PARAMETER.sub(r"\1=***", _USER_INFO.sub(r"\1", text))


class LiveteeError(Exception):
    """Its message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_credentials(message))


class InputTooLargeError(LiveteeError):
    """The input exceeds a documented limit."""


class UnknownFormatError(LiveteeError):
    """A file's content is in no format that the reader supports."""


class ProcessCrashError(LiveteeError):
    """A process died without reporting a cause, so a retry may succeed."""


class InvalidDesignError(LiveteeError):
    """A design failed its validation suite, so a retry with the same image cannot succeed."""


def serialize_error(error: Exception) -> str:
    """JSON from which another process can restore the error's class and message."""
    return json.dumps({"class": type(error).__name__, "message": str(error)})


def deserialize_error(text: str) -> LiveteeError:
    """An error whose class is not a subclass of LiveteeError becomes a plain LiveteeError."""
    fields, classes = json.loads(text), {cls.__name__: cls for cls in LiveteeError.__subclasses__()}
    return classes.get(fields["class"], LiveteeError)(fields["message"])


def format_message_line(message: object) -> str:
    return redact_credentials(" ".join(str(message).split()))


def print_error(message: object) -> None:
    print("livetee:", format_message_line(message), file=sys.stderr, flush=True)


def report_warning(message: str) -> None:
    """Logs `message` to the logger `livetee`, unless `collect_warnings` is active."""
    if (collected := _collected_warnings.get()) is None:
        logging.getLogger("livetee").warning("livetee: warning: %s", format_message_line(message))
    elif format_message_line(message) not in collected:
        collected.append(format_message_line(message))


def report_losses(name: object, losses: list[str]) -> None:
    """Names, in one warning, the properties of the input that the output `name` does not have."""
    if losses:
        report_warning(f"{name} does not keep: {', '.join(dict.fromkeys(losses))}")


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yields the list that receives the distinct warnings of the current thread."""
    token = _collected_warnings.set(collected := list[str]())
    try:
        yield collected
    finally:
        _collected_warnings.reset(token)

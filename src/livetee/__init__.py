"""An augmented-reality T-shirt: the print on a shirt becomes any design.

>>> tee = livetee.load(print="shirt.png")
>>> image = tee.apply(rgb, "design.png")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from livetee.errors import LiveteeError
from livetee.utils import telemetry

if TYPE_CHECKING:
    from livetee.tee import Stream, Surface, Tee, load

telemetry.disable_telemetry()

__all__ = ["LiveteeError", "Stream", "Surface", "Tee", "load"]


def __getattr__(name: str) -> Any:
    """Imports ONNX Runtime on first use, so that a subprocess that only decodes a file starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'livetee' has no attribute {name!r}")
    return getattr(import_module("livetee.tee"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
